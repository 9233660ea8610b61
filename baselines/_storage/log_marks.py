"""How long a run's logs were at a checkpoint, and cutting them back to that."""

import contextlib
import itertools
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from baselines._storage.atomic import replacing
from baselines._storage.log_file import log_files_in
from baselines._storage.run_folder import PREVIOUS

_TABLES = re.compile(r".*monitor\.csv|progress(-rank\d+)?\.(csv|json)")
_HEADER_LINES = {"monitor.csv": 2, ".csv": 1, ".json": 0}


def _tables(folder: Path, marked: Collection[str] = ()) -> list[Path]:
    """Those with the usual names, and those that a logger with a suffix writes."""
    names = {*marked, *(log.path.name for log in log_files_in(folder))}
    ours = (file for file in folder.iterdir() if _TABLES.fullmatch(file.name) or file.name in names)
    return sorted(file for file in ours if file.name.endswith(tuple(_HEADER_LINES)) and file.is_file())


def sync_files(paths: Iterable[str | Path]) -> None:
    """Put what was written on the disk, where it survives a power cut and other hosts can see it."""
    for path in paths:
        with contextlib.suppress(OSError), open(path, "rb+") as file:
            os.fsync(file.fileno())


def mark_logs(folder: Path) -> dict[str, int]:
    """The lines in each table. Byte counts wouldn't survive a new column."""
    tables, marks = _tables(folder), {}
    sync_files(tables)
    for path in tables:
        with open(path, "rb") as file:
            marks[path.name] = sum(chunk.count(b"\n") for chunk in iter(lambda: file.read(2**20), b""))
    return marks


def new_shelf(folder: Path, steps: int) -> Path:
    """An unused place for what came after the checkpoint at `steps`."""
    name = f"after-step-{steps}"
    candidates = (folder / PREVIOUS / (f"{name}.{n}" if n > 1 else name) for n in itertools.count(1))
    return next(place for place in candidates if not place.exists())


def cut_logs_back(folder: Path, marks: dict[str, int], shelf: Path) -> list[str]:
    """Move the rows after each mark to `shelf`. Returns the names of the files that fall short of their mark."""
    lengths = {}
    for path in _tables(folder, marks):
        header_lines = next(count for ending, count in _HEADER_LINES.items() if path.name.endswith(ending))
        with open(path, "rb+") as file:
            lines = file.readlines()
            lengths[path.name] = whole = sum(line.endswith(b"\n") for line in lines)
            wanted = max(marks.get(path.name, 0), header_lines)
            kept = min(whole, wanted) if whole >= header_lines else 0  # half a header is of no use
            if kept < len(lines):
                with replacing(shelf / path.name) as scratch:
                    scratch.write_bytes(b"".join(lines[: min(header_lines, kept)] + lines[kept:]))
                file.truncate(sum(map(len, lines[:kept])))  # in place, because a live writer may hold the file
    return [name for name, mark in marks.items() if lengths.get(name, 0) < mark]
