"""Advisory locks, by which processes tell each other that a file or a run's folder has a live owner."""

import contextlib
import os
import platform
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from baselines._errors import UsageError

_LOCK_FILE = ".lock"


def try_lock(file: IO[Any]) -> bool | None:
    """Hold `file` until it is closed or the process ends. False if someone else does, None if there are no locks."""
    if sys.platform == "win32":
        return None
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:  # some cluster file systems have no locks, which mustn't stop a run
        return None
    return True


def is_in_use(path: Path) -> bool:
    try:
        if sys.platform == "win32":
            path.rename(path)  # Windows refuses this for a file that is open
        with open(path, "rb+") as file:  # NFS only locks files that are open for writing
            return try_lock(file) is False
    except PermissionError:
        return sys.platform == "win32"
    except (FileNotFoundError, NotADirectoryError):
        return False


def has_live_run(folder: Path) -> bool:
    """Where there are no locks, a run that was killed looks live too."""
    try:
        with open(folder / _LOCK_FILE, "rb+") as file:
            return bool(file.read(1)) and not try_lock(file)
    except OSError:
        return False


def check_no_live_run(folder: Path) -> None:
    if is_in_use(folder / _LOCK_FILE) and has_live_run(folder):
        raise _taken(folder)


@contextlib.contextmanager
def holding_folder(folder: Path) -> Iterator[None]:
    """Refuse a second live run in `folder`. The system frees the lock of one that is killed."""
    check_no_live_run(folder)
    with open(folder / _LOCK_FILE, "ab+", buffering=0) as file:
        deadline = time.monotonic() + 1  # someone who only looks at the lock holds it for a moment
        while try_lock(file) is False:
            if time.monotonic() > deadline:
                raise _taken(folder)
            time.sleep(0.02)
        file.truncate(0)
        file.write(f"process {os.getpid()} on {platform.node()}".encode())
        try:
            yield
        finally:
            file.truncate(0)


def _taken(folder: Path) -> UsageError:
    owner = (folder / _LOCK_FILE).read_text(errors="replace")[:100]
    return UsageError(f"Another run ({owner}) is live in {folder}. Stop it first, or choose another log_path.")
