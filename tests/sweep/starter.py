"""Real `baselines sweep` processes that share one import of TensorFlow: each is a fork of this program."""

import gc
import importlib
import json
import os
import signal
import subprocess
import sys
import traceback
from pathlib import Path

from tests.support import environment, python_command


class Starter:
    def __init__(self):
        command = python_command("-m", "tests.sweep.starter")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen(command, env=environment(BASELINES_XLA="0"), text=True, **pipes)
        self._live, self._count = [], 0

    def start(self, *flags, **variables):
        self._count += 1
        output = str(Path(f"sweep-{self._count}").absolute())
        pid = self._ask(flags=flags, variables=variables, cwd=os.getcwd(), output=output)
        self._live.append(pid)
        return pid, output

    def wait(self, sweep, status):
        """(stdout, stderr)"""
        pid, output = sweep
        found = self._ask(wait=pid)
        self._live.remove(pid)
        out, err = Path(f"{output}.1").read_text(), Path(f"{output}.2").read_text()
        assert found == status, out + err
        return out, err

    def run(self, *flags, status=0, **variables):
        return self.wait(self.start(*flags, **variables), status)

    def close(self):
        for pid in self._live:
            os.kill(pid, signal.SIGKILL)
        self._process.communicate()

    def _ask(self, **request):
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return int(self._process.stdout.readline())


def _sweep(flags, variables, cwd, output):
    from baselines.__main__ import main

    os.setpgid(0, 0)
    os.chdir(cwd)
    os.environ.update(variables)
    for descriptor in (1, 2):
        os.dup2(os.open(f"{output}.{descriptor}", os.O_WRONLY | os.O_CREAT), descriptor)
    status = 0
    try:
        main(["sweep", *flags])
    except SystemExit as request:
        status = request.code
    except BaseException:
        traceback.print_exc()
        status = 99
    sys.stdout.flush()
    os._exit(status)


if __name__ == "__main__":
    for module in ("run", "ppo2.ppo2", "a2c.a2c", "_cli.sweeping", "_sweep.runner"):
        importlib.import_module(f"baselines.{module}")
    gc.freeze()

    for line in sys.stdin:
        request = json.loads(line)
        if "wait" in request:
            print(os.waitstatus_to_exitcode(os.waitpid(request["wait"], 0)[1]), flush=True)
        else:
            print(os.fork() or _sweep(**request), flush=True)
    os._exit(0)  # TensorFlow takes a second to tear down
