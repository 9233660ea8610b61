"""Writes that leave either the whole new file or the old one."""

import contextlib
import os
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

from baselines._arguments import PathLike
from baselines._errors import UsageError

_SCRATCH_SUFFIX = ".partial"


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a scratch path to write; it takes the place of `path` once it is on the disk."""
    target = Path(path).expanduser().resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{uuid.uuid4().hex}{_SCRATCH_SUFFIX}")
    try:
        yield scratch
        with open(scratch, "rb+") as file:
            os.fsync(file.fileno())
        os.replace(scratch, target)
        _sync_folder(target.parent)
    finally:
        scratch.unlink(missing_ok=True)


def remove_scraps(folder: Path) -> None:
    """Delete the scratch files of writers that were killed."""
    for scratch in folder.glob(f".{'[0-9a-f]' * 32}{_SCRATCH_SUFFIX}"):
        scratch.unlink(missing_ok=True)


def _sync_folder(folder: Path) -> None:
    """So that after a power cut, no later file is there without the earlier ones."""
    with contextlib.suppress(OSError):  # not every system can
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_text(path: PathLike, text: str) -> None:
    """Write a UTF-8 file that is whole or absent."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def nearest_existing(folder: Path) -> Path:
    return next(place for place in (folder, *folder.parents) if place.exists())


def check_writable_folder(path: PathLike, option: str) -> None:
    """Refuse a folder that can't be made or written to, without making it."""
    folder = Path(path).expanduser().absolute()
    try:
        with tempfile.TemporaryFile(dir=nearest_existing(folder)):
            pass
    except OSError as error:
        raise UsageError(
            f"Can't write in {folder} ({error.strerror}). Give {option} a place that you can write to."
        ) from error


def check_writable_file(path: PathLike, option: str) -> None:
    target = Path(path).expanduser()
    if os.path.isdir(target) or os.fspath(path).endswith(("/", os.sep)):
        raise UsageError(f"{option} names the folder {target}. Name a file, such as {target / 'model'}.")
    if len(os.fsencode(target.name)) > 255:
        raise UsageError(f"The file name in {option} is too long. Use at most 255 bytes.")
    check_writable_folder(target.parent, option)
