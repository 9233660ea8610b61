"""From run folders to the curves of `baselines plot`, grouped so that only seeds are averaged."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from baselines._errors import UsageError, suggest
from baselines._logs.files import warn
from baselines._logs.frames import as_numbers
from baselines._logs.runs import read_metadata, read_monitor, read_progress, short_names
from baselines._logs.suffixes import RunPlace
from baselines._logs.tables import PROGRESS_KEYS, find_column

_LABELS = {
    "return": "Episode return",
    "length": "Episode length",
    "timesteps": "Timesteps",
    "episodes": "Episodes",
    "hours": "Hours",
}
_EPISODE_AXES = ("timesteps", "episodes", "hours")
_MONITOR_COLUMNS = {"return": "r", "length": "l"}
# seed_3 anywhere, or at the end s3 or a bare number that is no exponent, as that of 1e-3 is.
SEED_IN_NAME = re.compile(r"(^|[-_. /])(seed[-_= ]?\d+|s\d+$)|(^|[_/]|(?<!\de)-)\d+$", re.IGNORECASE)
_RUN_IN_SUFFIX = re.compile(r"[-_.]?run[-_]?\d+$", re.IGNORECASE)
# Runs that differ only in these are repeats of one experiment.
_NOT_SETTINGS = {"seed", "total_timesteps", "log_interval", "save_interval", "print_freq", "eval_env", "comm"}
_NOT_SETTINGS |= {"max_iters", "max_episodes", "max_seconds", "nb_epochs", "policy_save_interval", "render"}
_NOT_SETTINGS |= {"log_path", "save_path", "checkpoint_path"}
_MODEL_PATHS = ("load_path", "encoder_path")


@dataclass
class Curve:
    x: np.ndarray
    y: np.ndarray
    xlabel: str
    ylabel: str
    has_episodes: bool
    """Whether each point is one episode, which is too noisy to draw as it is."""


@dataclass
class RunCurves:
    place: RunPlace
    env: str
    settings: dict[str, Any]
    curves: dict[str, Curve] = field(default_factory=dict)


class RunLogs:
    """One run's tables, each read on first use."""

    def __init__(self, place: RunPlace) -> None:
        self.place = place

    @cached_property
    def monitor(self) -> pd.DataFrame:
        return _or_empty(read_monitor(self.place))

    @cached_property
    def progress(self) -> pd.DataFrame:
        return _or_empty(read_progress(self.place))

    @cached_property
    def metadata(self) -> Mapping[str, Any]:
        return as_mapping(read_metadata(self.place))

    @property
    def env(self) -> str:
        """Its id without a module's name, or "" if no file gives it."""
        in_headers = next((header.get("env_id") for header in getattr(self.monitor, "headers", [])), None)
        return str(as_mapping(self.metadata.get("env")).get("env_id") or in_headers or "").rpartition(":")[2]

    def curve(self, x_key: str, y_key: str) -> Curve | None:
        if y_key in _MONITOR_COLUMNS:
            return self._of_episodes(x_key, y_key) or self._of_progress(x_key, y_key)
        return self._of_progress(x_key, y_key) or self._of_episodes(x_key, y_key)

    def keys(self) -> set[str]:
        tables = (self.progress, self.monitor.drop(columns=["index", "r", "l", "t"], errors="ignore"))
        return {key for table in tables for key in table if np.isfinite(as_numbers(table[key])).any()}

    def _of_episodes(self, x_key: str, y_key: str) -> Curve | None:
        column = find_column(self.monitor.columns, _MONITOR_COLUMNS.get(y_key, y_key))
        if column is None or x_key not in _EPISODE_AXES:
            return None
        lengths, seconds = as_numbers(self.monitor["l"]), as_numbers(self.monitor["t"])
        x = {"timesteps": lengths.cumsum(), "episodes": np.arange(1.0, len(lengths) + 1), "hours": seconds / 3600}
        return _finite(x[x_key], as_numbers(self.monitor[column]), _LABELS[x_key], _LABELS.get(y_key, y_key), True)

    def _of_progress(self, x_key: str, y_key: str) -> Curve | None:
        x, y = self.progress_column(x_key), self.progress_column(y_key)
        xlabel = _LABELS.get(x_key, x_key)
        if y is not None and x is None and x_key == "timesteps":
            x, xlabel = np.arange(1.0, len(y) + 1), "Rows logged"
        return None if x is None or y is None else _finite(x, y, xlabel, _LABELS.get(y_key, y_key), False)

    def progress_column(self, key: str) -> np.ndarray | None:
        return progress_column(self.progress, key)


def progress_column(progress: pd.DataFrame, key: str) -> np.ndarray | None:
    """The numbers under `key`, or under an algorithm's name for it."""
    found = None
    for name in (key, *PROGRESS_KEYS.get(key, ())):
        if (column := find_column(progress.columns, name)) is not None:
            values = as_numbers(progress[column]) / (3600 if key == "hours" and name != key else 1)
            found = values if found is None else np.where(np.isnan(found), values, found)
            if not name.startswith("run/"):  # a run that an older release began has those only in its later rows
                break
    return found


def load_curves(places: Sequence[RunPlace], x_key: str, y_keys: Sequence[str]) -> list[RunCurves]:
    """The runs that have something to draw. Only one run's tables are in memory at a time."""
    runs, other_keys = [], set()
    for place in places:
        logs = RunLogs(place)
        curves = {key: curve for key in y_keys if (curve := logs.curve(x_key, key))}
        if len(curves) < len(y_keys):
            other_keys |= logs.keys() | (set(_LABELS) if len(logs.monitor) else set())
        runs.append(RunCurves(place, logs.env, _settings(logs.metadata), curves))
    for key in y_keys:
        lacking = [run.place.path for run in runs if key not in run.curves]
        if len(lacking) == len(runs):
            raise UsageError(_explain_absence(x_key, key, other_keys))
        for folder in lacking:
            warn(f"{folder} has no {key!r} against {x_key!r} yet, so it is left out.")
    return [run for run in runs if run.curves]


def group_runs(runs: Sequence[RunCurves], separate: bool) -> list[tuple[str, list[RunCurves]]]:
    """Labelled groups of the runs that share an env, all settings, and a name but for its seed."""
    top, names = short_names([run.place for run in runs])
    namesakes: dict[tuple[str, str], dict[str, RunCurves]] = defaultdict(dict)
    for run, name in zip(runs, names, strict=True):
        namesakes[name if separate else _label(name, run, top), run.env][name] = run
    groups = []
    for (label, _), by_name in sorted(namesakes.items()):
        undescribed = [name for name, run in by_name.items() if not run.settings]
        if are_doubtful_seeds(undescribed):
            warn(
                f"{', '.join(undescribed)} have no metadata.json, so their last numbers are taken for seeds. If those "
                "are a setting, give --separate, or end each name with a seed, as in -0."
            )
        groups += _split_by_settings(label, list(by_name.values()))
    return groups


def are_doubtful_seeds(names: Iterable[str]) -> bool:
    """Whether their last numbers may be a setting. Seeds are called so, or count from 0 or 1 after a dash or slash."""
    matches = (match for name in names for match in SEED_IN_NAME.finditer(name))
    endings = {match[0].lstrip("-/") for match in matches if not match[2]}  # that group is the word "seed"
    usual = [{str(first + turn) for turn in range(len(endings))} for first in (0, 1)]
    return len(endings) > 1 and endings not in usual


def without_seed(name: str, suffix: str) -> str:
    """In a log's suffix, run1 is a seed too. Folders with such names are as often different experiments."""
    return (_RUN_IN_SUFFIX if _RUN_IN_SUFFIX.search(suffix) else SEED_IN_NAME).sub("", name)


def suggest_key(key: str, known: Collection[str]) -> str:
    """Also offers info/cost for cost."""
    longer = sorted(name for name in known if name.lower().endswith(f"/{key.lower()}"))
    return f"Did you mean {longer[0]}?" if longer else suggest(key, known)


def _label(name: str, run: RunCurves, top: str) -> str:
    """Without the seed, and the env, which the panel's title gives. A name that is only a seed becomes `top`."""
    name = without_seed(name, run.place.suffix).strip("/") or top
    return name.replace(f"-{run.env}", "") if run.env else name


def _split_by_settings(label: str, runs: list[RunCurves]) -> list[tuple[str, list[RunCurves]]]:
    """Each part's label gains the settings in which the parts differ."""
    keys = dict.fromkeys(key for run in runs for key in run.settings)
    varied = [key for key in keys if len({repr(run.settings.get(key)) for run in runs}) > 1]
    variants: dict[str, list[RunCurves]] = defaultdict(list)
    for run in runs:
        variants[repr([run.settings.get(key) for key in varied])].append(run)
    # Different algorithms differ in most settings, and their names say enough.
    algorithms = {repr(run.settings.get("algorithm")) for run in runs}
    shown = ["algorithm"] if 1 < len(algorithms) == len(variants) else varied

    def label_of(settings: Mapping[str, Any]) -> str:
        return ", ".join([label, *(f"{key}={settings[key]}" for key in shown if key in settings)])

    return [(label_of(alike[0].settings), alike) for alike in variants.values()]


def _settings(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """What a run has in common with its other seeds."""
    settings = {key: metadata[key] for key in ("algorithm", "num_envs", "normalize", "ranks") if key in metadata}
    settings |= {**as_mapping(metadata.get("env")), **as_mapping(metadata.get("arguments"))}
    if "bootstrap_time_limits" in as_mapping(metadata.get("options")):
        settings["bootstrap_time_limits"] = metadata["options"]["bootstrap_time_limits"]
    for key in _MODEL_PATHS:
        if isinstance(path := settings.get(key), str):  # each seed may go on from its own earlier run
            settings[key] = "/".join(SEED_IN_NAME.sub("", part) for part in path.rstrip("/").split("/"))
    return {key: value for key, value in settings.items() if key not in _NOT_SETTINGS}


def _explain_absence(x_key: str, y_key: str, known: set[str]) -> str:
    if not known:
        return "No run has finished an episode or logged a number yet. Try again when one has."
    lower_case = {key.lower() for key in known}
    for key in (y_key, x_key):
        if key.lower() not in lower_case and key not in _EPISODE_AXES:
            return f"No run has numbers for {key!r}. {suggest_key(key, known)}"
    return f"No run logs {y_key!r} together with {x_key!r}. Choose another -x, such as timesteps."


def _finite(x: np.ndarray, y: np.ndarray, xlabel: str, ylabel: str, has_episodes: bool) -> Curve | None:
    kept = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    kept = kept[np.argsort(x[kept], kind="stable")]
    return Curve(x[kept], y[kept], xlabel, ylabel, has_episodes) if len(kept) else None


def trailing_mean(values: np.ndarray, window: int) -> np.ndarray:
    """At each point, the mean of the finite ones among the last `window` values."""
    return pd.Series(values).rolling(window, min_periods=1).mean().to_numpy(copy=True)


def _or_empty(table: pd.DataFrame | None) -> pd.DataFrame:
    return pd.DataFrame() if table is None else table


def as_mapping(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}
