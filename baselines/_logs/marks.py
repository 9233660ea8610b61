"""How long a run's logs were at a checkpoint, and cutting them back to that."""

import contextlib
import itertools
import math
import os
import re
import zlib
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from baselines._errors import UsageError
from baselines._logs.resaved import read_lines
from baselines._storage.atomic import replacing
from baselines._storage.log_file import log_files_in, reopening
from baselines._storage.run_folder import PREVIOUS

_TABLES = re.compile(r".*monitor\.csv|progress(-rank\d+)?\.(csv|json)")
_SYNCS_AT_ONCE = 16
_COMMENT = re.compile(rb"(#.*\n)*")
_CSV_HEAD = re.compile(rb"((#.*\n)*.*\n)?")


class _Cut(NamedTuple):
    path: Path
    length: int
    """Of the bytes that stay, unless there is a replacement."""
    replacement: bytes | None = None
    is_short: bool = False


def _tables(folder: Path, marked: Collection[str] = ()) -> list[Path]:
    """Those with the usual names, and those that a logger with a suffix writes."""
    names = {*marked, *(log.path.name for log in log_files_in(folder))}
    ours = (file for file in folder.iterdir() if _TABLES.fullmatch(file.name) or file.name in names)
    return sorted(file for file in ours if file.suffix in (".csv", ".json") and file.is_file())


def sync_files(paths: Iterable[str | Path]) -> None:
    """Put what was written on the disk, where it survives a power cut and other hosts can see it."""
    with ThreadPoolExecutor(_SYNCS_AT_ONCE) as pool:  # a disk serves those that wait together in one go
        list(pool.map(_sync, paths))


def _sync(path: str | Path) -> None:
    with contextlib.suppress(OSError), open(path, "rb+") as file:
        os.fsync(file.fileno())


def mark_logs(folder: Path) -> dict[str, Any]:
    """For each table its lines, which outlast a new column, their checksum, and the comment above them."""
    tables, marks = _tables(folder), {}
    sync_files(path for path in tables if not path.name.endswith("monitor.csv"))  # each rank syncs its own monitors
    for path in tables:
        data = path.read_bytes()
        data = data[: data.rfind(b"\n") + 1]
        marks[path.name] = {
            "lines": data.count(b"\n"),
            "crc32": zlib.crc32(data),
            "bytes": len(data),
            "comment": _start_of(data, _COMMENT).decode(errors="replace"),
        }
    return marks


def new_shelf(folder: Path, steps: int) -> Path:
    """An unused place for what came after the checkpoint at `steps`."""
    name = f"after-step-{steps}"
    candidates = (folder / PREVIOUS / (f"{name}.{n}" if n > 1 else name) for n in itertools.count(1))
    return next(place for place in candidates if not place.exists())


def cut_logs_back(folder: Path, marks: Mapping[str, Any], shelf: Path, steps: int) -> list[str]:
    """Move the rows after each mark to `shelf`, and return what the user has to be told.

    A table that was saved again in another form is rewritten, and goes to `shelf` whole. If one is ambiguous, this
    raises `UsageError` before anything changes.
    """
    marks = {name: {"lines": mark} if isinstance(mark, int) else mark for name, mark in marks.items()}  # version 1
    cuts = [_plan(path, marks.get(path.name), steps) for path in _tables(folder, marks)]
    with reopening(log_files_in(folder)):
        for cut in cuts:
            _carry_out(cut, shelf)
    whole = {cut.path.name for cut in cuts if not cut.is_short}
    short = [folder / name for name, mark in marks.items() if mark["lines"] and name not in whole]
    rewritten = [cut.path for cut in cuts if cut.replacement is not None]
    return [
        *(f"Warning: {path} has lost rows since the checkpoint." for path in short),
        *(f"{path} is rewritten so that rows can be added. The file as it was is in {shelf}" for path in rewritten),
    ]


def _plan(path: Path, mark: Mapping[str, Any] | None, steps: int) -> _Cut:
    data = path.read_bytes()
    if mark and "crc32" in mark and zlib.crc32(data[: mark["bytes"]]) == mark["crc32"]:
        return _Cut(path, mark["bytes"])

    try:
        lines = read_lines(path)
    except UsageError as error:
        if mark is None:  # none of its rows would stay
            return _Cut(path, 0, b"")
        raise UsageError(f"{error} Or move the file out of the folder, to resume without its rows.") from error
    wanted = mark["lines"] if mark else 0
    if mark and lines.rows:
        lines.comment = mark.get("comment", lines.comment)
    lines.keep_earliest(wanted, steps if _TABLES.fullmatch(path.name) else math.inf)
    kept = lines.text().encode(errors="backslashreplace")
    return _Cut(path, len(kept), None if data.startswith(kept) else kept, kept.count(b"\n") < wanted)


def _carry_out(cut: _Cut, shelf: Path) -> None:
    if cut.replacement is not None:
        _write(shelf / cut.path.name, cut.path.read_bytes())
        _write(cut.path, cut.replacement)
    elif cut.length < cut.path.stat().st_size:
        data = cut.path.read_bytes()
        head = _start_of(data[: cut.length], _CSV_HEAD) if cut.path.suffix == ".csv" else b""
        _write(shelf / cut.path.name, head + data[cut.length :])
        os.truncate(cut.path, cut.length)  # in place, because a live worker may hold the file


def _write(path: Path, data: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(data)


def _start_of(data: bytes, pattern: re.Pattern[bytes]) -> bytes:
    match = pattern.match(data)
    return match[0] if match else b""
