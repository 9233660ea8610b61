"""Jobs on the ranks of an MPI job: rank 0 hands them out, and each rank runs one at a time as a plain process."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Protocol, TypeVar

from baselines._sweep.processes import Command
from baselines._sweep.workers import Workers

T = TypeVar("T")
_SECONDS_BETWEEN_LOOKS = 0.1
_END = None
"""Rank 0's last message. Any other is the name of a job that is to stop."""


class Requests(Protocol):
    received: int | None
    """The signal that asked this rank to stop."""


@contextlib.contextmanager
def all_ranks(comm: Any, own: Workers, requests: Requests) -> Iterator["Ranks | None"]:
    """All ranks enter together. The others work until rank 0 leaves, and then get None."""
    from mpi4py.futures import MPICommExecutor

    messages = comm.Dup()
    _Follower.here = follower = _Follower(messages, own, requests)
    # MPI's own waits spin on a core, and the executor's sleep.
    with MPICommExecutor(comm, backoff=_SECONDS_BETWEEN_LOOKS) as executor:
        if executor is None:
            ranks = None
        else:
            ranks = Ranks(messages, executor, own, requests)
            with contextlib.closing(ranks):
                yield ranks
    if ranks is None:
        while not follower.is_dismissed:
            follower.receive()
        yield None


class Ranks:
    """`Workers` on rank 0, which runs jobs too."""

    def __init__(self, messages: Any, executor: Any, own: Workers, requests: Requests) -> None:
        self._messages, self._executor, self._own, self._requests = messages, executor, own, requests
        self._own_job: str | None = None
        self._others: dict[str, Future] = {}
        self._sent: list[Any] = []

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        return self._own.call(function, *arguments)

    def start(self, name: str, command: Command, arguments: list[str], output: Path) -> None:
        if self._own_job is None:
            self._own.start(name, command, arguments, output)
            self._own_job = name
        else:
            self._others[name] = self._executor.submit(_run_here, name, command, arguments, output)

    def ask_to_stop(self, name: str) -> None:
        if name == self._own_job:
            self._own.ask_to_stop(name)
        else:  # the executor doesn't say which rank has it
            self._tell_all(name)

    def wait(self, seconds: float) -> dict[str, int]:
        ended = self._own.wait(min(seconds, _SECONDS_BETWEEN_LOOKS))
        if ended:
            self._own_job = None
        for name in [name for name, future in self._others.items() if future.done()]:
            ended[name], received = self._others.pop(name).result()
            self._requests.received = self._requests.received or received
        return ended

    def close(self) -> None:
        self._own.close()
        self._tell_all(_END)

    def _tell_all(self, message: str | None) -> None:
        self._sent = [request for request in self._sent if not request.Test()]
        self._sent += [self._messages.isend(message, rank) for rank in range(1, self._messages.size)]


class _Follower:
    here: "_Follower"

    def __init__(self, messages: Any, own: Workers, requests: Requests) -> None:
        self._messages, self._own, self._requests = messages, own, requests
        self._to_stop: set[str] = set()
        self.is_dismissed = False

    def receive(self) -> None:
        if (name := self._messages.recv(source=0)) is _END:
            self.is_dismissed = True
        else:
            self._to_stop.add(name)

    def run(self, name: str, command: Command, arguments: list[str], output: Path) -> tuple[int, int | None]:
        """The job's exit status, and any signal that this rank got."""
        self._own.start(name, command, arguments, output)
        is_asked = False
        while not (ended := self._own.wait(_SECONDS_BETWEEN_LOOKS)):
            while self._messages.iprobe(source=0):
                self.receive()
            if self.is_dismissed:
                self._own.close()
                return 1, None
            if not is_asked and (name in self._to_stop or self._requests.received):
                self._own.ask_to_stop(name)
                is_asked = True
        return ended[name], self._requests.received


def _run_here(*job: Any) -> tuple[int, int | None]:
    return _Follower.here.run(*job)
