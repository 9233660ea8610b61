"""Where jobs run: in children of this process, or of a helper that is free of its threads and of its MPI."""

import contextlib
import functools
import multiprocessing.connection
import os
import pickle
import subprocess
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar

from baselines._errors import UsageError
from baselines._mpi.launcher import without_launcher
from baselines._stop_signals import POLITE_STOP
from baselines._sweep.processes import (
    ONE_THREAD,
    Command,
    die_with,
    holding_stop_signals,
    process_context,
    start_process,
)

T = TypeVar("T")
_SERVE = "import sys; sys.path[:] = sys.argv[1:]; from baselines._sweep.workers import serve; serve()"


class Workers(Protocol):
    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """`function(children, *arguments)`, in the process that has the `Children`."""

    def start(self, name: str, command: Command, arguments: list[str], output: Path) -> None: ...

    def ask_to_stop(self, name: str) -> None: ...

    def wait(self, seconds: float) -> dict[str, int]:
        """The exit statuses of the jobs that have ended since the last call, by name."""

    def close(self) -> None:
        """Kill the jobs that still run."""


class Children:
    """Jobs as children of this process. `preload` imports what they share, and each first calls `prepare`."""

    def __init__(self, preload: Callable[[], object], prepare: Callable[[], object] = tuple) -> None:
        self._preload, self.prepare = preload, prepare
        self._running: dict[str, Any] = {}

    @functools.cached_property
    def context(self) -> Any:
        return process_context(self._preload)

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        return function(self, *arguments)

    def start(self, name: str, command: Command, arguments: list[str], output: Path) -> None:
        self._running[name] = start_process(self.context, self.prepare, command, arguments, output)

    def ask_to_stop(self, name: str) -> None:
        if name in self._running and self._running[name].is_alive():
            os.kill(self._running[name].pid, POLITE_STOP)

    def wait(self, seconds: float) -> dict[str, int]:
        multiprocessing.connection.wait([process.sentinel for process in self._running.values()], seconds)
        ended = {name: process.exitcode for name, process in self._running.items() if not process.is_alive()}
        for name in ended:
            self._running.pop(name).close()
        return ended

    def close(self) -> None:
        while self._running:
            _, process = self._running.popitem()
            process.kill()
            process.join()


class Helper:
    """`children` in a new interpreter, for a process that may not fork: an MPI rank, or a user's program.

    Unlike multiprocessing's fork server, it doesn't run that program again, and leaves no state in it.
    """

    def __init__(self, children: Children) -> None:
        self._children = children
        self._process: Any = None

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        try:
            if self._process is None:
                with holding_stop_signals():  # for good: it has to outlast the jobs that they stop
                    self._process = subprocess.Popen(
                        [sys.executable, "-c", _SERVE, *map(str, sys.path)],
                        env=without_launcher(os.environ) | ONE_THREAD,
                        stdin=subprocess.PIPE,
                        stdout=subprocess.PIPE,
                    )
                _send(self._process.stdin, (os.getpid(), self._children))
            _send(self._process.stdin, (function, arguments))
            result, error = pickle.load(self._process.stdout)  # noqa: S301
        except (EOFError, BrokenPipeError):
            raise RuntimeError(f"The process that starts the jobs ended with status {self._process.wait()}.") from None
        if error is not None:
            raise error
        return result

    def start(self, name: str, command: Command, arguments: list[str], output: Path) -> None:
        self.call(Children.start, name, command, arguments, output)

    def ask_to_stop(self, name: str) -> None:
        self.call(Children.ask_to_stop, name)

    def wait(self, seconds: float) -> dict[str, int]:
        return self.call(Children.wait, seconds)

    def close(self) -> None:
        if self._process is not None:
            with contextlib.suppress(BrokenPipeError), self._process:
                self._process.kill()  # its children die with it


def serve() -> None:
    requests, answers = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    with contextlib.suppress(EOFError, BrokenPipeError):
        parent, children = pickle.load(requests)  # noqa: S301
        die_with(parent)
        while True:
            function, arguments = pickle.load(requests)  # noqa: S301
            try:
                answer: tuple[Any, Any] = children.call(function, *arguments), None
            except Exception as error:
                if not isinstance(error, UsageError):
                    error.add_note(traceback.format_exc())
                answer = None, error
            _send(answers, answer)
    os._exit(0)


def _send(pipe: Any, message: Sequence[Any]) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()
