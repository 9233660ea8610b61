"""A sweep's child processes: each has one thread, starts quickly, and never outlives the sweep.

Importing this module must not load NumPy, which reads the thread limits only once.
"""

import contextlib
import ctypes
import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from baselines._stop_signals import POLITE_STOP, STOP_SIGNALS

NO_WORKERS = "BASELINES_NO_WORKERS"
ONE_THREAD = {"BASELINES_THREADS": "1", NO_WORKERS: "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

_PR_SET_PDEATHSIG = 1

Command = Callable[[list[str]], object]
"""The main function of a command. A new interpreter must be able to import it."""


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    before = {name: os.environ[name] for name in ONE_THREAD if name in os.environ}
    os.environ.update(ONE_THREAD)
    try:
        yield
    finally:
        for name in ONE_THREAD:
            del os.environ[name]
        os.environ.update(before)


def process_context(preload: Callable[[], object]) -> Any:
    """A multiprocessing context. Where that is safe, `preload` imports once, here, and children are forks.

    A fork copies only one thread, so it is safe only if there is no other. Importing TensorFlow starts none, and
    running it does. So this process must never run it, nor import an env's module, which might.
    """
    if _is_only_thread():
        preload()
        if _is_only_thread():
            gc.freeze()  # or each child's collector would write to, and so copy, all that was imported
            return multiprocessing.get_context("fork")
    return multiprocessing.get_context("spawn")


def _is_only_thread() -> bool:
    return sys.platform == "linux" and len(list(Path("/proc/self/task").glob("*"))) == 1


def start_process(
    context: Any, prepare: Callable[[], object], command: Command, arguments: list[str], output: Path
) -> Any:
    """A process that calls `prepare()` and `command(arguments)`, and adds what it prints to `output`."""
    process = context.Process(target=_run, args=(os.getpid(), prepare, command, arguments, output))
    # Until a fork has replaced the sweep's handlers, a request to stop would be lost on it.
    with holding_stop_signals() if context.get_start_method() == "fork" else contextlib.nullcontext():
        process.start()
    return process


@contextlib.contextmanager
def holding_stop_signals() -> Iterator[None]:
    """They wait until the end. A process that is started meanwhile keeps them waiting."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS) if os.name == "posix" else None
    try:
        yield
    finally:
        if mask is not None:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _run(sweep_pid: int, prepare: Callable[[], object], command: Command, arguments: list[str], output: Path) -> None:
    with open(output, "ab") as file:
        os.dup2(file.fileno(), 2)
    become_child(sweep_pid)
    import numpy as np

    prepare()
    np.random.seed()  # as in a new process: forks would otherwise all draw the same until the run seeds them
    command(arguments)


def become_child(sweep_pid: int) -> None:
    """All output now goes to the error stream. Ctrl-C is left to the sweep, which passes on a request to stop."""
    _end_with(sweep_pid)
    os.dup2(2, 1)
    sys.stdout = sys.stderr = open(2, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)  # noqa: SIM115
    for number in STOP_SIGNALS:
        if number == POLITE_STOP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)


def die_with(parent_pid: int) -> bool:
    """Have the system kill this process when its parent ends, and say whether it can."""
    if sys.platform != "linux" or ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL)) != 0:
        return False
    if os.getppid() != parent_pid:
        os._exit(1)
    return True


def _end_with(sweep_pid: int) -> None:
    """At once and without a checkpoint, because the next sweep may already want the folder."""
    if die_with(sweep_pid):
        return

    def watch(sweep: Any) -> None:
        sweep.join()
        os._exit(1)

    threading.Thread(target=watch, args=(multiprocessing.parent_process(),), daemon=True).start()
