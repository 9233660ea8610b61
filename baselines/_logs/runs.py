"""Finding the folders of runs, and reading what is usable in each."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from baselines._arguments import PathLike
from baselines._errors import UsageError
from baselines._logs.episodes import load_episodes
from baselines._logs.files import files_in, is_monitor_file, read_text, warn
from baselines._logs.readers import read_csv, read_json
from baselines._storage.run_folder import METADATA_FILE, PREVIOUS

_PROGRESS_READERS = {"progress.csv": read_csv, "progress.json": read_json}


def find_runs(roots: Iterable[PathLike]) -> Iterator[str]:
    """Each folder under the roots that holds a monitor or progress file, once."""
    seen = set()
    for root in map(os.path.expanduser, roots):
        if not os.path.isdir(root):
            raise UsageError(f"There is no folder {root}. Name a run's folder, or one that has runs below it.")
        for folder, subfolders, names in os.walk(root, onerror=_warn_of_folder, followlinks=True):
            if os.path.realpath(folder) in seen:
                subfolders.clear()
                continue
            seen.add(os.path.realpath(folder))
            subfolders[:] = sorted(name for name in subfolders if name != PREVIOUS)
            if any(map(is_log_file, names)):
                yield folder


def is_log_file(name: str) -> bool:
    return is_monitor_file(name) or name.lower() in _PROGRESS_READERS


def require_runs(roots: Sequence[str]) -> list[str]:
    if folders := list(find_runs(roots)):
        return folders
    raise UsageError(
        f"There is no monitor.csv or progress.csv in or below {', '.join(roots)}. "
        "Name the folder that training logged to."
    )


def short_names(folders: Sequence[str]) -> tuple[str, list[str]]:
    """The name of the nearest folder above them all, and the path of each from there."""
    paths = [os.path.abspath(folder) for folder in folders]
    top = os.path.commonpath([os.path.dirname(path) for path in paths])
    return os.path.basename(top), [os.path.relpath(path, top).replace(os.sep, "/") for path in paths]


def read_monitor(folder: str) -> pd.DataFrame | None:
    try:
        return load_episodes(folder) if any(map(is_monitor_file, files_in(folder))) else None
    except UsageError as error:
        warn(f"{error} The episodes of {folder} are left out.")
        return None


def read_progress(folder: str) -> pd.DataFrame | None:
    """From progress.csv or, where that gives no row, from progress.json."""
    files = {file.name.lower(): file for file in files_in(folder)}
    table = None
    for name, read in _PROGRESS_READERS.items():
        if name in files and (table is None or table.empty):
            try:
                table = read(files[name])
            except UsageError as error:
                warn(f"{error} The file is left out.")
    return table


def read_metadata(folder: str) -> Any:
    path = Path(folder, METADATA_FILE)
    try:
        return json.loads(read_text(path)) if path.is_file() else None
    except (ValueError, RecursionError) as error:
        warn(f"{path} can't be read as JSON ({error}), so it is left out.")
        return None


def _warn_of_folder(error: OSError) -> None:
    warn(f"Can't read {error.filename} ({error.strerror}), so the runs in it are left out.")
