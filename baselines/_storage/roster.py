"""One lock that stands for many files, since a process can't keep thousands of them open.

A roster is a hidden file that its process holds. It lists "+name" for each file that the process takes in that
folder, and "-name" for each that it gives up.
"""

import contextlib
import os
import uuid
import weakref
from collections import Counter
from pathlib import Path

from baselines._storage.appending import Appender
from baselines._storage.locks import is_in_use, try_lock

_PREFIX = ".writing-"
_rosters: "weakref.WeakValueDictionary[tuple[int, Path], Roster]" = weakref.WeakValueDictionary()


class Roster:
    """It lasts as long as someone refers to it."""

    def __init__(self, folder: Path) -> None:
        names_on_rosters(folder)  # which clears away those of killed processes
        self._path = folder / f"{_PREFIX}{uuid.uuid4().hex}"
        lock = Appender(self._path)
        try_lock(lock)
        weakref.finalize(self, _remove, self._path, lock, os.getpid())

    @classmethod
    def of(cls, folder: Path) -> "Roster":
        key = os.getpid(), folder  # a forked worker has its own
        return _rosters.get(key) or _rosters.setdefault(key, cls(folder))

    def add(self, name: str) -> None:
        self._note(f"+{name}")

    def remove(self, name: str) -> None:
        with contextlib.suppress(OSError):  # on a full disk, the name goes when the roster does
            self._note(f"-{name}")

    def _note(self, entry: str) -> None:
        with Appender(self._path) as file:  # other hosts see a write once its file is closed
            file.write(os.fsencode(f"{entry}/"))


def names_on_rosters(folder: Path) -> set[str]:
    """The files in `folder` that live processes write without holding them open."""
    entries: Counter[str] = Counter()
    for path in folder.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            if not (listed := os.fsdecode(path.read_bytes())):  # its owner may be about to lock it
                continue
            if is_in_use(path):
                entries.update(listed.split("/"))
            else:
                path.unlink()
    return {entry[1:] for entry, count in entries.items() if entry[:1] == "+" and count > entries[f"-{entry[1:]}"]}


def _remove(path: Path, lock: Appender, owner: int) -> None:
    with contextlib.suppress(OSError):
        lock.close()
        if owner == os.getpid():
            path.unlink()
