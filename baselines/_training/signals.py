"""SIGINT and SIGTERM as requests to stop at the next update's boundary."""

import contextlib
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

from baselines._mpi.launcher import is_launched, launcher_rank

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_SHOW_CURSOR = b"\x1b[?25h\n"


class Terminated(SystemExit):
    """What SIGTERM becomes once the checkpoint is written: the program ends, but its clean-up runs."""

    def __init__(self) -> None:
        super().__init__(128 + signal.SIGTERM)


class StopRequests:
    """`received` is the first signal's number. A second Ctrl-C interrupts at once."""

    def __init__(self) -> None:
        self.received: int | None = None
        self._first_time = 0.0

    @contextlib.contextmanager
    def listening(self, owns_process: bool) -> Iterator[None]:
        """Only the main thread gets signals. One that is ignored, as under nohup, stays ignored."""
        with contextlib.ExitStack() as restoring:
            if threading.current_thread() is threading.main_thread():
                for number in _SIGNALS:
                    if signal.getsignal(number) not in (signal.SIG_IGN, None):
                        restoring.callback(signal.signal, number, signal.signal(number, self._handle))
                if owns_process and signal.getsignal(signal.SIGINT) == self._handle:
                    restoring.enter_context(_exiting_at_second_interrupt())
            yield

    def _handle(self, number: int, _frame: Any) -> None:
        if self.received is None:
            self.received, self._first_time = number, time.monotonic()
            if launcher_rank() == 0:
                with contextlib.suppress(OSError):  # print isn't safe inside a handler
                    os.write(2, b"\nStopping after this update. Press Ctrl-C again to stop at once.\n")
        elif number == signal.SIGINT and _is_new_press(self._first_time):
            raise KeyboardInterrupt


def pass_on(number: int) -> None:
    """Do what the signal would have done without us, so that a script doesn't go on to its next run."""
    handler = signal.getsignal(number)
    if callable(handler):
        handler(number, None)
    else:
        raise Terminated if number == signal.SIGTERM else KeyboardInterrupt


def _is_new_press(first_time: float) -> bool:
    """A rank can get one Ctrl-C twice: from the terminal, and from its launcher."""
    return not is_launched() or time.monotonic() - first_time > 0.25


@contextlib.contextmanager
def _exiting_at_second_interrupt() -> Iterator[None]:
    """Python's handlers wait for a compiled update or an MPI call to return. The wake-up socket doesn't."""
    reader, writer = socket.socketpair()
    writer.setblocking(False)

    def watch() -> None:
        first_time = None
        while number := reader.recv(1):
            if first_time is not None and number[0] == signal.SIGINT and _is_new_press(first_time):
                if sys.stdout.isatty():
                    os.write(1, _SHOW_CURSOR)
                os._exit(128 + signal.SIGINT)
            if first_time is None and number[0] in _SIGNALS:
                first_time = time.monotonic()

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
