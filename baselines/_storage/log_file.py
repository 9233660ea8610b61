"""A text file that grows by lines and never destroys the one that it replaces."""

from pathlib import Path
from typing import TextIO

from baselines._arguments import PathLike
from baselines._storage.atomic import write_text
from baselines._storage.locks import has_live_run, try_lock
from baselines._storage.run_folder import set_aside


class LogFile:
    """Appends to `path`, flushing each write.

    Loggers and monitors are made before `learn()` knows whether it resumes. So a file that is already there
    is left alone until the first write. If a run is live in the folder by then, it has moved the file or cut it
    back to its checkpoint, and the file is continued. Otherwise it is set aside rather than overwritten.
    """

    def __init__(self, path: PathLike, header: str = "") -> None:
        self.path = Path(path).expanduser().absolute()
        self._header = header
        self._file: TextIO | None = None
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not self._has_content():
            self._open()

    def write(self, text: str) -> None:
        file = self._claim()
        file.write(text)
        file.flush()

    def read(self) -> str:
        self._claim()
        return self.path.read_bytes().decode(errors="replace")

    def first_line(self) -> str:
        self._claim()
        with open(self.path, encoding="utf-8", errors="replace") as file:
            return file.readline()

    def rewrite(self, text: str) -> None:
        self._claim().close()
        try:
            write_text(self.path, text)
        finally:
            self._open()

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    def _has_content(self) -> bool:
        return self.path.exists() and self.path.stat().st_size > 0

    def _claim(self) -> TextIO:
        if self._file is not None:
            return self._file
        if self._has_content() and not has_live_run(self.path.parent):
            set_aside(self.path.parent, [self.path])
        return self._open()

    def _open(self) -> TextIO:
        file = open(self.path, "a", encoding="utf-8", errors="backslashreplace", newline="")  # noqa: SIM115
        self._file = file
        try_lock(file)
        if file.tell() == 0:
            self.write(self._header)
        return file
