"""Reading monitor files, and merging those of one run."""

import contextlib
import csv
import json
import math
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from baselines._errors import UsageError
from baselines._logs.files import warn
from baselines._logs.tables import as_numbers, find_column, frame_of, name_rows, read_csv_table, read_json_lines

Episodes = tuple[dict[str, Any], pd.DataFrame]


def read_episodes(path: Path, newest_version: int) -> Episodes:
    """A monitor file's header and rows."""
    if path.suffix.lower() == ".json":
        rows = read_json_lines(path)
        header = rows.pop(0) if rows and "l" not in rows[0] else {}
        frame = frame_of(rows) if rows else pd.DataFrame(columns=list("rlt") if header else [])
        frame.index += 2 if header else 1
    else:
        frame, comment = read_csv_table(path, any_comment=True)
        header = parse_comment(comment)
    version = header.get("format_version", 1)
    if isinstance(version, int) and version > newest_version:
        raise UsageError(f"{path} has format version {version}, which is newer than this package. Upgrade baselines.")
    return header, _usable_rows(path, frame)


def merge_episodes(files: dict[Path, Episodes]) -> pd.DataFrame:
    starts = {path: header["t_start"] for path, (header, _) in files.items() if _is_time(header.get("t_start"))}
    earliest = min(starts.values(), default=0.0)
    frames = []
    for path, (_, frame) in files.items():
        if path not in starts and len(files) > 1 and len(frame):
            warn(f"{path} gives no t_start, so it is taken to start with the earliest file beside it.")
        frames.append(frame.assign(t=frame["t"] + (starts.get(path, earliest) - earliest)))
    merged = pd.concat([frame for frame in frames if len(frame)] or frames).sort_values("t", kind="stable")
    merged = merged.reset_index(drop="index" in merged)
    # Plain assignment would make pandas ask whether a column was meant.
    object.__setattr__(merged, "headers", [header for header, _ in files.values()])
    return merged


def _usable_rows(path: Path, frame: pd.DataFrame) -> pd.DataFrame:
    if frame.columns.empty:
        raise UsageError(f"{path} is empty.")
    found = {name: find_column(frame, name) for name in "rlt"}
    missing = [name for name, column in found.items() if column is None]
    if missing:
        raise UsageError(
            f"{path} has no column {missing[0]!r}, only {list(frame)[:8]}. "
            "A monitor file's table starts with the column names r, l and t."
        )
    returns, lengths, times = (as_numbers(frame[column]) for column in found.values())
    # A return that is no number leaves the episode's steps, which later episodes are counted from.
    is_usable = (lengths >= 0) & (lengths < 2**53) & (lengths == np.floor(lengths)) & np.isfinite(times)
    if not is_usable.all():
        warn(f"{path}, {name_rows(frame.index[~is_usable].tolist())}: no valid length or time, so left out.")
    extras = frame.drop(columns=list(found.values()))
    table = pd.DataFrame({"r": returns, "l": lengths, "t": times, **extras}, frame.index)
    return table[is_usable].astype({"l": np.int64}).reset_index(drop=True)


def parse_comment(line: str) -> dict[str, Any]:
    """The JSON after the #, which a spreadsheet may have split at its commas and quoted."""
    rejoined = (",".join(next(csv.reader([line], delimiter=delimiter), [])) for delimiter in ",;\t")
    for text in (line, *rejoined):
        with contextlib.suppress(ValueError, RecursionError):
            header, _ = json.JSONDecoder().raw_decode(text.lstrip("# "))
            if isinstance(header, dict):
                return header
    header = {}
    if start := re.search(r"t_start\W+(\d+([.,]\d+)?)", line):
        header["t_start"] = float(start[1].replace(",", "."))
    if env_id := re.search(r"env_id\W+([\w/:.-]+)", line):
        header["env_id"] = None if env_id[1] == "null" else env_id[1]
    return header


def _is_time(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)
