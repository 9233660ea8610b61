"""A text file that grows by lines and never destroys the one that it replaces."""

import weakref
from pathlib import Path
from typing import TextIO

from baselines._arguments import PathLike
from baselines._storage.atomic import write_text
from baselines._storage.locks import has_live_run, try_lock
from baselines._storage.run_folder import has_checkpoint, set_aside

_in_this_process: "weakref.WeakSet[LogFile]" = weakref.WeakSet()


class LogFile:
    """Appends to `path`, flushing each write.

    Loggers and monitors are made before `learn()` knows whether it resumes. So a file that is already there is
    left alone until the first write. It is then continued if a run is live in the folder or could be resumed
    there, and otherwise set aside.
    """

    def __init__(self, path: PathLike, header: str = "") -> None:
        self.path = Path(path).expanduser().absolute()
        self.first_line = ""
        """Known once the file is claimed."""
        self._header = header
        self._file: TextIO | None = None
        self._is_inherited = True
        self.path.parent.mkdir(parents=True, exist_ok=True)
        _in_this_process.add(self)
        if self.is_empty():
            self.claim()

    def is_empty(self) -> bool:
        return not self.path.exists() or self.path.stat().st_size == 0

    def claim(self) -> TextIO:
        if self._file is not None:
            return self._file
        folder = self.path.parent
        is_unsettled = not self.is_empty() and not has_live_run(folder)
        self._is_inherited = is_unsettled and has_checkpoint(folder)
        if is_unsettled and not self._is_inherited:
            set_aside(folder, [self.path])
        return self._open()

    def write(self, text: str) -> None:
        file = self.claim()
        file.write(text)
        file.flush()

    def read(self) -> str:
        self.claim()
        return self.path.read_bytes().decode(errors="replace")

    def rewrite(self, text: str) -> None:
        self.claim().close()
        try:
            write_text(self.path, text)
        finally:
            self._open()

    def close(self) -> None:
        _in_this_process.discard(self)
        if self._file is not None:
            self._file.close()

    def _open(self) -> TextIO:
        file = open(self.path, "a", encoding="utf-8", errors="backslashreplace", newline="")  # noqa: SIM115
        self._file = file
        try_lock(file)
        if file.tell() == 0:
            self.write(self._header)
        with open(self.path, encoding="utf-8", errors="replace") as reader:
            self.first_line = reader.readline()
        return file


def log_files_in(folder: Path) -> list[LogFile]:
    """Those that this process may write."""
    return [log for log in list(_in_this_process) if log.path.parent.resolve() == folder.resolve()]


def release_inherited(folder: Path) -> list[str]:
    """Let go of the files that hold an earlier run's rows, so that a fresh run can move them. Returns their names."""
    inherited = [log for log in log_files_in(folder) if log._is_inherited]
    for log in inherited:
        if log._file is not None:
            log._file.close()
            log._file = None
    return [log.path.name for log in inherited]
