"""A text file that grows by whole lines and never destroys the one that it replaces."""

import contextlib
import weakref
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from baselines._arguments import PathLike
from baselines._storage.appending import Appender
from baselines._storage.atomic import write_text
from baselines._storage.locks import has_live_run, try_lock
from baselines._storage.roster import Roster
from baselines._storage.run_folder import has_checkpoint, set_aside

MOST_KEPT_OPEN = 64
"""Well under the 256 descriptors that macOS gives a process."""

_in_this_process: "weakref.WeakSet[LogFile]" = weakref.WeakSet()
_kept_open: "weakref.WeakSet[LogFile]" = weakref.WeakSet()


class LogFile:
    """Appends to `path`, with no buffer.

    Loggers and monitors are made before `learn()` knows whether it resumes. So a file that is already there is
    left alone until the first write. It is then continued if a run is live in the folder or could be resumed
    there, and otherwise set aside. `prepare` is called on a file that is continued before its run has resumed.

    A claimed file is kept open and locked, which tells other processes that it is no earlier run's. Past
    `MOST_KEPT_OPEN`, one that `is_one_of_many` goes on a roster instead, and is opened for each write.
    """

    def __init__(
        self,
        path: PathLike,
        header: str = "",
        prepare: Callable[[Path], None] | None = None,
        is_one_of_many: bool = False,
    ) -> None:
        self.path = Path(path).expanduser().absolute()
        self._header, self._prepare, self._is_one_of_many = _encode(header), prepare, is_one_of_many
        self._file: Appender | None = None
        self._roster: Roster | None = None
        self._openings = 0
        self._is_claimed, self._is_inherited = False, True
        self.path.parent.mkdir(parents=True, exist_ok=True)
        _in_this_process.add(self)
        if self.is_empty():
            self.claim()

    def is_empty(self) -> bool:
        return not self.path.exists() or self.path.stat().st_size == 0

    def claim(self) -> int:
        """Make the file this writer's. The number that it returns changes whenever the text may have been replaced."""
        if not self._is_claimed:
            folder = self.path.parent
            is_unsettled = not self.is_empty() and not has_live_run(folder)
            self._is_inherited = is_unsettled and has_checkpoint(folder)
            if is_unsettled and not self._is_inherited:
                set_aside(folder, [self.path])
            if self._is_inherited and self._prepare:
                self._prepare(self.path)
            self._hold()
            self._is_claimed = True
        return self._openings

    def write(self, text: str) -> None:
        self.claim()
        if self._file is not None:
            self._file.write(_encode(text))
        else:
            with self._open() as file:
                file.write(_encode(text))

    def rewrite(self, text: str) -> None:
        self.claim()
        with reopening([self]):
            write_text(self.path, text)

    def close(self) -> None:
        _in_this_process.discard(self)
        self._let_go()

    def _open(self) -> Appender:
        file = Appender(self.path)
        try:
            if file.tell() == 0:
                file.write(self._header)
        except OSError:
            file.close()
            raise
        return file

    def _hold(self) -> None:
        self._openings += 1
        if self._is_one_of_many and len(_kept_open) >= MOST_KEPT_OPEN:
            self._open().close()
            roster = Roster.of(self.path.parent)
            roster.add(self.path.name)
            self._roster = roster
        else:
            self._file = self._open()
            try_lock(self._file)
            _kept_open.add(self)

    def _let_go(self) -> None:
        file, roster, self._file, self._roster = self._file, self._roster, None, None
        _kept_open.discard(self)
        if roster is not None:
            roster.remove(self.path.name)
        if file is not None:
            file.close()


@contextlib.contextmanager
def reopening(logs: Iterable[LogFile]) -> Iterator[None]:
    """Close the files for a block that may replace them, and then go on with what is at their paths."""
    claimed = [log for log in logs if log._is_claimed]
    for log in claimed:
        log._let_go()
    try:
        yield
    finally:
        for log in claimed:
            log._hold()


def log_files_in(folder: Path) -> list[LogFile]:
    """Those that this process may write."""
    logs = list(_in_this_process)
    spellings = {parent for parent in {log.path.parent for log in logs} if parent.resolve() == folder.resolve()}
    return [log for log in logs if log.path.parent in spellings]


def release_inherited(folder: Path) -> list[str]:
    """Let go of the files that hold an earlier run's rows, so that a fresh run can move them. Returns their names."""
    inherited = [log for log in log_files_in(folder) if log._is_inherited]
    for log in inherited:
        log._let_go()
        log._is_claimed = False
    return [log.path.name for log in inherited]


def _encode(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
