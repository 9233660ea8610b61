"""Real processes of the `baselines` command that share one import of TensorFlow: each is a fork of this program."""

import atexit
import contextlib
import functools
import gc
import importlib
import itertools
import json
import os
import signal
import subprocess
import sys
import time
import traceback
from pathlib import Path

from tests.support import environment, python_command

_numbers = itertools.count()


class Command:
    """`baselines ARGUMENTS` in a session of its own. It writes to two files, or to the `terminal` of that name.

    With `program`, that Python text runs in place of the command.
    """

    def __init__(self, *arguments, terminal=None, program=None, **variables):
        stem = Path(f"command-{next(_numbers)}").absolute()
        self.out, self.err = (Path(terminal or f"{stem}.{number}") for number in (1, 2))
        for file in () if terminal else (self.out, self.err):
            file.touch()
        request = {"arguments": arguments, "variables": variables, "outputs": [str(self.out), str(self.err)]}
        self.pid, self.status = _ask(cwd=os.getcwd(), program=program, **request), None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.status is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self.wait()

    def has_ended(self):
        self.status = _ask(poll=self.pid) if self.status is None else self.status
        return self.status is not None

    def wait(self):
        wait_until(self.has_ended)
        return self.status

    def wait_for(self, text):
        wait_until(lambda: self.has_ended() or text in self.out.read_text())
        assert text in self.out.read_text(), self.err.read_text()

    def finish(self, status=0):
        """(stdout, stderr), once it has ended with this status."""
        found, out, err = self.wait(), self.out.read_text(), self.err.read_text()
        assert found == status, out + err
        return out, err


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.03)


@functools.cache
def _server():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = subprocess.Popen(
        python_command("-m", "tests.forks"), env=environment(BASELINES_XLA="0"), text=True, **pipes
    )
    atexit.register(server.communicate)
    return server


def _ask(**request):
    print(json.dumps(request), file=_server().stdin, flush=True)
    return json.loads(_server().stdout.readline())


def _run(arguments, variables, cwd, outputs, program):
    os.setsid()
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # nohup would have it ignored
    os.chdir(cwd)
    sys.path[0] = cwd
    os.environ.update(variables)
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_RDWR), descriptor)
    sys.argv[1:], sys.stdout, status = arguments, open(1, "w", closefd=False), 0  # noqa: SIM115
    try:
        if program:
            exec(program, {"__name__": "__main__"})  # noqa: S102
        else:
            importlib.import_module("baselines.__main__").main()
    except SystemExit as request:
        status = request.code
    except BaseException:
        traceback.print_exc()
        status = 99
    with contextlib.suppress(OSError):
        sys.stdout.flush()
    os._exit(status)


def _serve():
    from baselines._tensor.quick_import import claim_process
    from baselines._training.metadata import versions

    claim_process()
    for module in ("__main__", "run", "ppo2", "_cli.sweeping", "_cli.tuning", "_tune.journal"):
        importlib.import_module(f"baselines.{module}")
    versions()  # which is cached
    gc.freeze()
    gc.set_threshold(20_000)  # tracing makes many objects
    children = set()
    for line in sys.stdin:
        request = json.loads(line)
        if "poll" in request:
            pid, status = os.waitpid(request["poll"], os.WNOHANG)
            children.discard(pid)
            answer = os.waitstatus_to_exitcode(status) if pid else None
        else:
            children.add(answer := os.fork() or _run(**request))
        print(json.dumps(answer), flush=True)
    for pid in children:
        os.kill(pid, signal.SIGKILL)
    os._exit(0)  # TensorFlow takes a second to tear down


if __name__ == "__main__":
    _serve()
