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

MONITOR_FORMAT_VERSION = 1
_NOT_TEXT = 'is not UTF-8 text. Save it as UTF-8 ("CSV UTF-8" in a spreadsheet) or, if it is damaged, restore it.'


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


def is_monitor_file(path: PathLike) -> bool:
    return os.fspath(path).lower().endswith(("monitor.csv", "monitor.json"))


def read_text(path: PathLike) -> str:
    try:
        # A power cut can leave zeros at the end, or half a character, which an incremental decoder holds back.
        text = codecs.getincrementaldecoder("utf-8-sig")().decode(Path(path).expanduser().read_bytes().rstrip(b"\0"))
    except OSError as error:
        raise UsageError(f"Can't read {path} ({error.strerror}). Check the path.") from error
    except UnicodeError as error:
        raise UsageError(f"{path} {_NOT_TEXT}") from error
    if "\0" in text:
        raise UsageError(f"{path} {_NOT_TEXT}")
    return text


@contextlib.contextmanager
def printing_warnings() -> Iterator[None]:
    """For commands: each warning is one line on stderr, without Python's file name and source line."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", LogWarning)
        warnings.showwarning = lambda message, *place, **more: print(f"warning: {message}", file=sys.stderr)
        yield
