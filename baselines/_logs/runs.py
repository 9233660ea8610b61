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
from baselines._logs.suffixes import RunPlace, progress_suffix, runs_in
from baselines._storage.run_folder import METADATA_FILE, PREVIOUS

_SKIPPED_FOLDERS = (PREVIOUS, ".ipynb_checkpoints")  # Jupyter keeps a progress-checkpoint.csv there


def find_runs(roots: Iterable[PathLike]) -> list[RunPlace]:
    return [run for folder in find_folders(roots) for run in runs_in(folder)]


def find_folders(roots: Iterable[PathLike]) -> Iterator[str]:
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
            subfolders[:] = sorted(name for name in subfolders if name not in _SKIPPED_FOLDERS)
            if any(map(is_log_file, names)):
                yield folder


def is_log_file(name: str) -> bool:
    return is_monitor_file(name) or progress_suffix(name) is not None


def require_runs(roots: Sequence[str]) -> list[RunPlace]:
    if runs := find_runs(roots):
        return runs
    raise UsageError(
        f"There is no monitor.csv or progress.csv in or below {', '.join(roots)}. "
        "Name the folder that training logged to."
    )


def short_names(runs: Sequence[RunPlace]) -> tuple[str, list[str]]:
    """The name of the nearest folder above them all, and the path of each from there."""
    paths = [os.path.abspath(run.path) for run in runs]
    top = os.path.commonpath([os.path.dirname(path) for path in paths])
    return os.path.basename(top), [os.path.relpath(path, top).replace(os.sep, "/") for path in paths]


def read_monitor(run: RunPlace) -> pd.DataFrame | None:
    try:
        return load_episodes(run.folder) if not run.suffix and any(map(is_monitor_file, files_in(run.folder))) else None
    except UsageError as error:
        warn(f"{error} The episodes of {run.folder} are left out.")
        return None


def read_progress(run: RunPlace) -> pd.DataFrame | None:
    """From progress.csv or, where that gives no row, from progress.json."""
    table = None
    for file in run.progress_files:
        if table is None or table.empty:
            try:
                table = read_csv(file) if file.suffix.lower() == ".csv" else read_json(file)
            except UsageError as error:
                warn(f"{error} The file is left out.")
    return table


def read_metadata(run: RunPlace) -> Any:
    path = Path(run.folder, METADATA_FILE)
    try:
        return json.loads(read_text(path)) if not run.suffix and path.is_file() else None
    except (ValueError, RecursionError) as error:
        warn(f"{path} can't be read as JSON ({error}), so it is left out.")
        return None


def _warn_of_folder(error: OSError) -> None:
    warn(f"Can't read {error.filename} ({error.strerror}), so the runs in it are left out.")
