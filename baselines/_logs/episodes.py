"""Reading the monitor files of a run into one table."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from baselines._arguments import PathLike
from baselines._errors import UsageError
from baselines._logs.files import MONITOR_FORMAT_VERSION, files_in, is_monitor_file, warn
from baselines._logs.frames import as_numbers, frame_of, frame_of_csv
from baselines._logs.tables import MONITOR_COLUMNS, CsvFile, monitor_columns, name_rows, parse_comment, read_json_lines


def load_episodes(folder: PathLike) -> pd.DataFrame:
    """What `bench.load_results` describes."""
    headers, frames, faults = {}, {}, []
    for path in filter(is_monitor_file, files_in(folder)):
        try:
            headers[path], frames[path] = _read(path)
        except UsageError as error:
            faults.append(str(error))
    if not frames:
        absence = f"There is no *monitor.csv file in {folder}. Name the folder that Monitor wrote to."
        raise UsageError(" ".join(faults) or absence)
    for fault in faults:
        warn(f"{fault} The file is left out.")

    starts = {path: header["t_start"] for path, header in headers.items() if _is_time(header.get("t_start"))}
    earliest = min(starts.values(), default=0.0)
    for path, frame in frames.items():
        if path not in starts and len(frames) > 1 and len(frame):
            warn(f"{path} gives no t_start, so it is taken to start with the earliest file beside it.")
        frame["t"] += starts.get(path, earliest) - earliest
    merged = pd.concat(list(filter(len, frames.values())) or frames.values()).sort_values("t", kind="stable")
    merged = merged.reset_index(drop="index" in merged)
    # Plain assignment would make pandas ask whether a column was meant.
    object.__setattr__(merged, "headers", list(headers.values()))
    return merged


def _read(path: Path) -> tuple[dict[str, Any], pd.DataFrame]:
    if path.suffix.lower() == ".json":
        rows = read_json_lines(path)
        header = rows.pop(0) if rows and "l" not in rows[0] else {}
        frame = frame_of(rows) if rows else pd.DataFrame(columns=MONITOR_COLUMNS if header else [])
        frame.index += 2 if header else 1
    else:
        file = CsvFile(path, MONITOR_COLUMNS)
        header, frame = next(filter(None, map(parse_comment, file.preamble.splitlines())), {}), frame_of_csv(file)
        if re.search(r"(?i)t.start\W+\d", file.preamble) and "t_start" not in header:
            warn(f'{path} has a damaged comment, which is left out. Restore it as # {{"t_start": ..., "env_id": ...}}.')
    version = header.get("format_version", 1)
    if isinstance(version, int) and version > MONITOR_FORMAT_VERSION:
        raise UsageError(f"{path} has format version {version}, which is newer than this package. Upgrade baselines.")
    if frame.columns.empty:
        raise UsageError(f"{path} is empty. Restore it from a copy, or delete it.")
    own = monitor_columns(path, frame.columns)
    returns, lengths, times = (as_numbers(frame[column]) for column in own)
    # A return that is no number leaves the episode's steps, which later episodes are counted from.
    is_usable = (lengths >= 0) & (lengths < 2**53) & (lengths == np.floor(lengths)) & np.isfinite(times)
    if not is_usable.all():
        warn(f"{path}, {name_rows(frame.index[~is_usable].tolist())}: no valid length or time, so left out.")
    table = pd.DataFrame({"r": returns, "l": lengths, "t": times, **frame.drop(columns=own)}, frame.index)
    return header, table[is_usable].astype({"l": np.int64}).reset_index(drop=True)


def _is_time(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)
