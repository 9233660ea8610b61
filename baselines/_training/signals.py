"""Signals as requests to stop at the next update's boundary."""

import contextlib
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from baselines._mpi.launcher import is_launched, launcher_rank
from baselines._stop_signals import INTERRUPTS, STOP_SIGNALS

_SHOW_CURSOR = b"\x1b[?25h\n"
_SECONDS_FOR_LAST_WORDS = 20
_SECONDS_FOR_ECHOES = 0.25


class Terminated(SystemExit):
    """What a signal other than Ctrl-C becomes: the program ends, but its clean-up runs."""

    def __init__(self, number: int) -> None:
        super().__init__(128 + number)


class StopRequests:
    """`received` is the first signal's number. A further Ctrl-C, or a second SIGTERM, interrupts at once."""

    def __init__(self) -> None:
        self.received: int | None = None
        self._history = _History()

    @contextlib.contextmanager
    def listening(self, before_exit: Callable[[], None] | None = None) -> Iterator[None]:
        """Only the main thread gets signals. One that is ignored, as under nohup, stays ignored.

        With `before_exit`, an interruption calls that and ends the process, even if the main thread is stuck.
        """
        with contextlib.ExitStack() as restoring:
            if threading.current_thread() is threading.main_thread():
                taken = [number for number in STOP_SIGNALS if means_stop(number)]
                for number in taken:
                    restoring.callback(signal.signal, number, signal.signal(number, self._handle))
                if before_exit is not None:
                    restoring.enter_context(_exiting_when_interrupted(taken, before_exit))
            yield

    def _handle(self, number: int, _frame: Any) -> None:
        if self._history.insists(number):
            raise _exception_for(number)
        if self.received is None:
            self.received = number
            if launcher_rank() == 0:
                with contextlib.suppress(OSError):  # print isn't safe inside a handler
                    os.write(2, b"\nStopping after this update. Press Ctrl-C again to stop at once.\n")


def pass_on(number: int) -> None:
    """Do what the signal would have done without us, so that a script doesn't go on to its next run."""
    handler = signal.getsignal(number)
    if not callable(handler):
        raise _exception_for(number)
    handler(number, None)


class _History:
    def __init__(self) -> None:
        self._first_times: dict[int, float] = {}

    def insists(self, number: int) -> bool:
        """Note a signal, and say whether it asks again. Schedulers send a warning first, and SIGTERM after it."""
        now, times = time.monotonic(), self._first_times
        earlier = min(times.values(), default=None) if number == signal.SIGINT else times.get(number)
        times.setdefault(number, now)
        if earlier is None or number not in INTERRUPTS:
            return False
        # One request can arrive twice: for the process group, and again from a launcher or from `timeout`.
        return (number == signal.SIGINT and not is_launched()) or now - earlier > _SECONDS_FOR_ECHOES


def means_stop(number: int) -> bool:
    """A program with its own handler for SIGHUP or SIGUSR1 may mean anything by them."""
    handler = signal.getsignal(number)
    return handler == signal.SIG_DFL or (number in INTERRUPTS and callable(handler))


def _exception_for(number: int) -> BaseException:
    return KeyboardInterrupt() if number == signal.SIGINT else Terminated(number)


@contextlib.contextmanager
def _exiting_when_interrupted(numbers: list[signal.Signals], before_exit: Callable[[], None]) -> Iterator[None]:
    """Python's handlers wait for an update or a compiled simulator to return. The wake-up socket doesn't."""
    reader, writer = socket.socketpair()
    writer.setblocking(False)

    def watch() -> None:
        history = _History()
        while received := reader.recv(1):
            if received[0] in numbers and history.insists(received[0]):
                last_words = threading.Thread(target=before_exit, daemon=True)
                last_words.start()
                last_words.join(_SECONDS_FOR_LAST_WORDS)
                with contextlib.suppress(OSError):
                    if sys.stdout.isatty():
                        os.write(1, _SHOW_CURSOR)
                os._exit(128 + received[0])

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    previous = signal.set_wakeup_fd(writer.fileno())
    try:
        yield
    finally:
        signal.set_wakeup_fd(previous)
        with reader, writer:
            writer.shutdown(socket.SHUT_RDWR)
            watcher.join()
