"""How long a run's logs were at a checkpoint, and cutting them back to that."""

import itertools
import os
import re
from pathlib import Path

from baselines._storage.atomic import replacing
from baselines._storage.run_folder import PREVIOUS

_TABLES = re.compile(r".*monitor\.csv|progress.*\.(csv|json)")


def _tables(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if _TABLES.fullmatch(file.name) and file.is_file())


def mark_logs(folder: Path) -> dict[str, int]:
    """The lines in each table, once it is on the disk. Byte counts wouldn't survive a new column."""
    marks = {}
    for path in _tables(folder):
        with open(path, "rb") as file:
            marks[path.name] = sum(chunk.count(b"\n") for chunk in iter(lambda: file.read(2**20), b""))
            if os.name == "posix":
                os.fsync(file.fileno())
    return marks


def cut_logs_back(folder: Path, marks: dict[str, int], steps: int) -> Path | None:
    """Move the rows after each mark to a folder under `.previous/`, and return it if there were any."""
    name = f"after-step-{steps}"
    candidates = (folder / PREVIOUS / (f"{name}.{n}" if n > 1 else name) for n in itertools.count(1))
    shelf = next(place for place in candidates if not place.exists())
    for path in _tables(folder):
        with open(path, "rb+") as file:
            header_size = {"monitor.csv": 2, ".csv": 1, ".json": 0}
            header_lines = next(lines for ending, lines in header_size.items() if path.name.endswith(ending))
            lines = file.readlines()
            whole = len(lines) - (bool(lines) and not lines[-1].endswith(b"\n"))
            kept = min(whole, max(marks.get(path.name, 0), header_lines)) if whole >= header_lines else 0
            if kept < len(lines):
                with replacing(shelf / path.name) as scratch:
                    scratch.write_bytes(b"".join(lines[: min(header_lines, kept)] + lines[kept:]))
                file.truncate(sum(map(len, lines[:kept])))  # in place, because a live writer may hold the file
    return shelf if shelf.exists() else None
