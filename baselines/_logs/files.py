"""Finding log files, getting their text, and telling the user about damage."""

import codecs
import contextlib
import os
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

from baselines._arguments import PathLike
from baselines._errors import UsageError


class LogWarning(UserWarning):
    """Part of a log could not be used as it is."""


def warn(message: str) -> None:
    warnings.warn(message, LogWarning, stacklevel=2)


def files_in(folder: PathLike) -> list[Path]:
    """In order of name, without the `._` companions that macOS leaves in archives."""
    place = Path(folder).expanduser()
    try:
        return sorted(file for file in place.iterdir() if not file.name.startswith("._") and os.path.isfile(file))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise UsageError(f"Can't read {place} ({error.strerror}). Check its permissions.") from error


def read_text(path: PathLike) -> str:
    """A file's text, whichever encoding Windows or a spreadsheet gave it."""
    try:
        data = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise UsageError(f"Can't read {path} ({error.strerror}). Check the path.") from error
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UsageError(f"{path} is a workbook or an archive, not text. Save it as CSV.")
    try:
        # An incremental decoder lets a file end in the middle of a character.
        text = codecs.getincrementaldecoder(_encoding_of(data))().decode(data)
    except UnicodeError:
        text = data.decode("cp1252", errors="replace")
    text = text.removeprefix("\ufeff").rstrip("\0")  # a power cut can leave zeros at the end
    if "\0" in text:
        raise UsageError(f"{path} holds binary data, so it is damaged or is no log. Restore it from a copy.")
    return text


def _encoding_of(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    zeros = [byte == 0 for byte in data[:4]]
    if zeros == [False, True, False, True]:
        return "utf-16-le"
    return "utf-16-be" if zeros == [True, False, True, False] else "utf-8"


@contextlib.contextmanager
def printing_warnings() -> Iterator[None]:
    """For commands: each warning is one line on stderr, without Python's file name and source line."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", LogWarning)
        warnings.showwarning = lambda message, *place, **more: print(f"warning: {message}", file=sys.stderr)
        yield
