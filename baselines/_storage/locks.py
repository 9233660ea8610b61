"""Advisory locks, by which processes tell each other that a file has a live owner."""

import sys
from pathlib import Path
from typing import IO, Any


def try_lock(file: IO[Any]) -> bool:
    """Hold `file` until it is closed or the process ends. False if someone else holds it."""
    if sys.platform == "win32":
        return True
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:  # some cluster file systems have no locks, which mustn't stop a run
        pass
    return True


def is_in_use(path: Path) -> bool:
    try:
        if sys.platform == "win32":
            path.rename(path)  # Windows refuses this for a file that is open
        with open(path, "rb") as file:
            return not try_lock(file)
    except PermissionError:
        return sys.platform == "win32"
    except FileNotFoundError:
        return False
