"""Appends that add all of their bytes or none."""

import contextlib
import io
import os
from pathlib import Path
from typing import Any


class Appender(io.FileIO):
    """A file with no buffer, from which a write that fails half-way, as on a full disk, is taken back."""

    _has_failed = False

    def __init__(self, path: Path) -> None:
        super().__init__(path, "ab")

    def write(self, data: Any) -> int:
        written = 0
        try:
            while written < len(data):
                written += super().write(data[written:])
        except OSError:
            self._has_failed = True
            if written:
                with contextlib.suppress(OSError):
                    self.truncate(self.seek(-written, os.SEEK_CUR))
            raise
        return written

    def close(self) -> None:
        try:
            super().close()
        except OSError:  # a network file system reports a failed write once more here
            if not self._has_failed:
                raise
