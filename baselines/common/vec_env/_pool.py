"""The parent's side of its worker processes: starting them, asking them, and ending them."""

import contextlib
import multiprocessing
import multiprocessing.util
import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from multiprocessing.connection import wait
from multiprocessing.reduction import send_handle
from typing import Any

from baselines._errors import UsageError, suggest
from baselines._stop_signals import STOP_SIGNALS
from baselines.common.vec_env._base import clear_mpi_env_vars
from baselines.common.vec_env._shipping import unpack
from baselines.common.vec_env._worker import SECONDS_FOR_BUSY_WORKER, serve

_SECONDS_TO_CLOSE_ENVS = 30.0
_SECONDS_BETWEEN_CHECKS = 0.5
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[3:]; from baselines.common.vec_env._worker import serve_descriptor; "
    "serve_descriptor(int(sys.argv[1]), int(sys.argv[2]))"
)


class WorkerError(RuntimeError):
    """A worker process raised an exception or died."""


class Pool:
    """Workers that each get one request at a time. They end with `close`, with this object, or with the process."""

    def __init__(self, shares: Sequence[slice], context: str) -> None:
        if context not in (methods := multiprocessing.get_all_start_methods()):
            raise UsageError(f"There is no context {context!r} on this system. {suggest(str(context), methods)}")
        self._workers: list[_Worker] = []
        # Unlike weakref.finalize, this runs before multiprocessing waits for its children, and never in a fork.
        self.close = multiprocessing.util.Finalize(self, _end, (self._workers,), exitpriority=10)
        try:
            with clear_mpi_env_vars(), _signals_held():
                for index, share in enumerate(shares):
                    self._workers.append(_Worker(index, share, context))
        except BaseException:
            self.close()
            raise

    def send(self, requests: Sequence[bytes], descriptor: int | None = None) -> None:
        """Give each worker its request, and with it a copy of `descriptor`."""
        if not self._workers:
            raise UsageError("This vector env is closed. Make a new one.")
        for worker in self._workers:
            if worker.is_torn:
                raise worker.failure()
        while any(worker.is_busy for worker in self._workers):  # after an error or Ctrl-C
            for worker in self._ready():
                worker.receive()
        for worker, request in zip(self._workers, requests, strict=True):
            worker.send(request, descriptor)

    def receive(self) -> list[Any]:
        """Each worker's result. The first failure is raised at once, whatever the others are doing."""
        results: dict[int, Any] = {}
        while len(results) < len(self._workers):
            for worker in self._ready():
                results[worker.index], failure = unpack(worker.receive())
                if failure is not None:
                    kind, words, trace = failure
                    error = WorkerError(f"{worker.name} failed:\n\n{trace.rstrip()}")
                    if kind is None:
                        raise error
                    raise kind(*words) from error
        return [results[index] for index in range(len(results))]

    def _ready(self) -> list["_Worker"]:
        busy = [worker for worker in self._workers if worker.is_busy]
        while not (ready := _readable(busy)):
            # A process that an env forked can keep a dead worker's connection open.
            for worker in busy:
                if worker.exit_code(0) is not None:
                    raise worker.failure()
        return ready


class _Worker:
    def __init__(self, index: int, share: slice, context: str) -> None:
        self.index = index
        envs = f"env {share.start}" if share.stop - share.start == 1 else f"envs {share.start} to {share.stop - 1}"
        self.name = f"Worker {index} ({envs})"
        self.is_busy = False
        self.is_torn = False  # a message was cut short, so no later one can be read
        self.connection: Any
        self.connection, far_end = multiprocessing.Pipe()
        with far_end:
            self.process = _start(far_end, context)

    def send(self, request: bytes, descriptor: int | None) -> None:
        self.is_torn = self.is_busy = True
        try:
            self.connection.send_bytes(request)
            if descriptor is not None:
                send_handle(self.connection, descriptor, self.process.pid)
        except OSError:
            raise self.failure() from None
        self.is_torn = False

    def receive(self) -> bytes:
        self.is_torn = True
        try:
            reply = self.connection.recv_bytes()
        except (EOFError, OSError):
            raise self.failure() from None
        self.is_torn = self.is_busy = False
        return reply

    def failure(self) -> WorkerError:
        code = self.exit_code(SECONDS_FOR_BUSY_WORKER)
        if code is None:
            return WorkerError(f"{self.name} was cut off in the middle of a message. Make a new vector env.")
        cause = f" (signal {-code}: {signal.strsignal(-code)})" if code < 0 else ""
        return WorkerError(f"{self.name} died with exit code {code}{cause}.")

    def exit_code(self, seconds_to_wait: float | None) -> int | None:
        if isinstance(self.process, subprocess.Popen):
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(seconds_to_wait)
            return self.process.returncode
        self.process.join(seconds_to_wait)
        return self.process.exitcode

    def hang_up(self) -> None:
        if os.name == "posix":  # closing isn't enough while a fork of this process holds a copy
            with contextlib.suppress(OSError), socket.socket(fileno=os.dup(self.connection.fileno())) as channel:
                channel.shutdown(socket.SHUT_RDWR)
        self.connection.close()

    def kill(self) -> None:
        self.process.kill()
        self.exit_code(None)
        if not isinstance(self.process, subprocess.Popen):
            self.process.close()


def _readable(workers: list[_Worker]) -> list[_Worker]:
    """Those that have replied or hung up, after a short wait for the first."""
    if not hasattr(select, "poll"):
        ready = wait([worker.connection for worker in workers], _SECONDS_BETWEEN_CHECKS)
        return [worker for worker in workers if worker.connection in ready]
    # `wait` builds a selector on each call, which is too slow for every step.
    poller, by_descriptor = select.poll(), {worker.connection.fileno(): worker for worker in workers}
    for descriptor in by_descriptor:
        poller.register(descriptor, select.POLLIN)
    return [by_descriptor[descriptor] for descriptor, _ in poller.poll(1000 * _SECONDS_BETWEEN_CHECKS)]


def _start(connection: Any, context: str) -> Any:
    if context == "spawn" and os.name == "posix":
        # multiprocessing's own spawn would run the main module again, TensorFlow's import and all, and would
        # leave its resource tracker behind.
        return subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, str(connection.fileno()), str(os.getpid()), *map(str, sys.path)],
            stdin=subprocess.DEVNULL,
            pass_fds=[connection.fileno()],
            env={**dict.fromkeys(_THREAD_LIMITS, "1"), **os.environ},
        )
    starter: Any = multiprocessing.get_context(context)
    process = starter.Process(target=serve, args=(connection, os.getpid()))
    process.start()
    return process


@contextlib.contextmanager
def _signals_held() -> Iterator[None]:
    """Workers inherit the mask, which protects them until they have handlers."""
    if os.name != "posix":
        yield
        return
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def _end(workers: list[_Worker]) -> None:
    start = time.monotonic()
    try:
        for worker in workers:
            worker.hang_up()
        for worker in workers:
            patience = SECONDS_FOR_BUSY_WORKER if worker.is_busy else _SECONDS_TO_CLOSE_ENVS
            worker.exit_code(max(0, start + patience - time.monotonic()))
    finally:
        while workers:
            workers.pop().kill()
