"""What a report keeps of one run: its final score, a short curve, and how far it got."""

import hashlib
import math
import os
import shlex
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from baselines._algorithms import FOR_IMAGES, OFFLINE
from baselines._logs.curves import RunLogs, as_mapping, trailing_mean
from baselines._logs.files import LogWarning
from baselines._logs.frames import as_numbers
from baselines._logs.suffixes import RunPlace
from baselines._report.words import count
from baselines._storage.metadata_file import FINISHED

WINDOW = 100
FIRST_EPISODES = 10
NEARLY_ALL = 0.95
"""The share of --steps that a finished run needs. It ends on a whole update, and logs miss the last episodes."""
EPISODES, LOGGED_MEAN, EVALUATION, METRIC = "episodes", "logged mean", "evaluation", "metric"
UNKNOWN_ENV = "unknown env"
SUCCESS_RATES = {"success_rate": "Training success rate", "eval_success_rate": "Evaluation success rate"}
SIDE_CURVES = {"eval_eprewmean": "Evaluation return", **SUCCESS_RATES}

_POINTS = 300
_LARGEST = 1e100  # anything above counts as infinite, so that no sum or square can overflow


class Returns(NamedTuple):
    steps: np.ndarray
    seconds: np.ndarray
    """NaN where the logs have no clock."""
    values: np.ndarray


@dataclass
class Result:
    name: str
    env: str
    metadata: Mapping[str, Any]
    """Empty unless this package wrote it."""
    suffix: str = ""
    source: str = EPISODES
    """Of the curve, and of the score until `score_by_evaluation` replaces that."""
    curve: Returns = field(default_factory=lambda: Returns(*np.empty((3, 0))))
    side_curves: dict[str, Returns] = field(default_factory=dict)
    """Those of `SIDE_CURVES` that it has."""
    score: float = math.nan
    evaluation: float = math.nan
    """The mean return of its last evaluation."""
    is_scored_by_evaluation: bool = False
    start: float = math.nan
    """The return, or the metric, at the start of training."""
    has_key: bool = False
    keys: set[str] = field(default_factory=set)
    """What it logs, if it lacks the metric."""
    counts_rows: bool = False
    """Whether its curve is by rows, since it logs no steps."""
    episodes: int = 0
    steps: float = 0
    seconds: float = math.nan
    fingerprint: str = ""
    unfinished: str = ""
    """How far it got, if not to its end."""
    remarks: list[str] = field(default_factory=list)
    method: str = ""
    own_version: str = ""
    """The id that it ran on, if `env` is another version of that."""
    left_out: str = ""
    """Why it doesn't count, if it doesn't."""

    @property
    def seed(self) -> int | None:
        return seed if isinstance(seed := self.metadata.get("seed"), int) else None

    @property
    def scored_by(self) -> str:
        return EVALUATION if self.is_scored_by_evaluation else METRIC if self.source == METRIC else "training"

    @property
    def is_offline(self) -> bool:
        return self.metadata.get("algorithm") in OFFLINE

    @property
    def flags(self) -> list[str] | None:
        """None for a run that the command line didn't start."""
        return list(map(str, flags)) if isinstance(flags := self.metadata.get("command"), list) else None

    @property
    def command(self) -> str:
        if not self.metadata:
            return ""
        if self.flags is None:
            arguments = dict(as_mapping(self.metadata.get("arguments")))
            arguments |= as_mapping(arguments.pop("network_kwargs", None))
            keywords = ", ".join(f"{name}={value!r}" for name, value in (arguments | {"seed": self.seed}).items())
            return f"{self.metadata['algorithm']}.learn(env={self.own_version or self.env!r}, {keywords})"
        launcher = ["mpiexec", "-n", str(self.ranks)] if self.ranks > 1 else []
        program = "baselines pretrain" if self.metadata["algorithm"] in FOR_IMAGES else "python -m baselines.run"
        return shlex.join([*launcher, *program.split(), *self.flags])

    @property
    def ranks(self) -> int:
        """Of its whole job. The metadata's own count is that of the learners."""
        arguments, options = (as_mapping(self.metadata.get(name)) for name in ("arguments", "options"))
        counts = self.metadata.get("ranks", 1), arguments.get("actors"), options.get("evaluator")
        return sum(number for number in counts if isinstance(number, int))

    @property
    def versions(self) -> str:
        return ", ".join(f"{name} {version}" for name, version in as_mapping(self.metadata.get("versions")).items())


def read_result(place: RunPlace, name: str, cut: int | None, key: str | None = None) -> Result:
    """With `cut`, the run as it was at that step. With `key`, its score is its last value of that."""
    with warnings.catch_warnings(record=True) as damage:
        warnings.simplefilter("always", LogWarning)
        logs = RunLogs(place)
        is_ours = isinstance(logs.metadata.get("algorithm"), str)
        result = Result(name, logs.env or UNKNOWN_ENV, logs.metadata if is_ours else {}, place.suffix)
        logged_steps = logs.progress_column("timesteps")
        logged_steps = np.full(len(logs.progress), np.nan) if logged_steps is None else _bounded(logged_steps)
        clock = _clock(logs, logged_steps, is_ours)
        result.source, returns = _returns(logs, logged_steps, clock, is_ours)
    messages = [str(warning.message) for warning in damage if warning.category is LogWarning]
    result.remarks = [message.replace(os.path.join(os.path.normpath(place.folder), ""), "") for message in messages]

    result.steps = np.nanmax([0, *logged_steps, *returns.steps[-1:]])
    last_logged = np.fmax.reduce([math.nan, *clock, *returns.seconds[-1:]])
    result.seconds = _positive(result.metadata.get("training_seconds")) or last_logged
    if is_ours and result.metadata.get("ended") not in FINISHED:
        planned = _positive(as_mapping(result.metadata.get("arguments")).get("total_timesteps"))
        result.unfinished = f"{result.steps:,.0f}{f' of {planned:,.0f}' if planned else ''} steps"
    if cut is not None and result.steps < (cut if result.unfinished else NEARLY_ALL * cut):
        result.unfinished = f"{result.steps:,.0f} of {cut:,} steps"
    elif cut is not None:
        result.unfinished = ""
        if result.steps > cut:
            timed = returns if len(returns.steps) else _logged(logs, "timesteps", logged_steps, clock)
            result.steps, result.seconds = cut, np.interp(cut, timed.steps, timed.seconds)
            returns = _up_to(returns, cut)
    if len(returns.values):
        _score(result, returns)
    if key is not None:
        _score_by_key(result, logs, key, logged_steps, clock, cut)
        return result
    sides = {side: _up_to(_logged(logs, side, logged_steps, clock), cut) for side in SIDE_CURVES}
    result.side_curves = {side: curve for side in sides if len((curve := _thinned(sides[side])).values)}
    result.evaluation = _finite_mean(sides["eval_eprewmean"].values[-1:])
    result.is_scored_by_evaluation = result.source == EVALUATION
    return result


def _score_by_key(
    result: Result, logs: RunLogs, key: str, steps: np.ndarray, clock: np.ndarray, cut: int | None
) -> None:
    result.source, result.counts_rows = METRIC, bool(np.isnan(steps).all())
    # A script may dump its own keys in rows of their own.
    steps = np.arange(1.0, len(steps) + 1) if result.counts_rows else pd.Series(steps).ffill().fillna(0).to_numpy()
    logged = _logged(logs, key, steps, clock)
    result.has_key = bool(len(logged.values))
    if not result.has_key:
        result.keys = logs.keys() & set(logs.progress)
    if cut and result.counts_rows:  # no row is known to be from before that step
        logged = Returns(*np.empty((3, 0)))
    logged = _up_to(logged, cut)
    result.curve = _thinned(logged)
    result.start, result.score = _finite_mean(logged.values[:1]), _finite_mean(logged.values[-1:])


def _returns(logs: RunLogs, steps: np.ndarray, clock: np.ndarray, is_ours: bool) -> tuple[str, Returns]:
    if len(logs.monitor):
        ends, seconds = as_numbers(logs.monitor["l"]).cumsum(), _bounded(as_numbers(logs.monitor["t"]))
        is_timed = np.isfinite(steps + clock) & (steps > 0)
        if is_ours and is_timed.any():  # a monitor's clock runs on between a stop and its resume
            known_steps, known_seconds = np.append(0, steps[is_timed]), np.append(0, clock[is_timed])
            beyond = np.maximum(ends - known_steps[-1], 0) * known_seconds[-1] / known_steps[-1]
            seconds = np.interp(ends, known_steps, known_seconds) + beyond
        return EPISODES, Returns(ends, seconds, _bounded(as_numbers(logs.monitor["r"])))
    means, evaluations = (_logged(logs, key, steps, clock) for key in ("return", "eval_eprewmean"))
    # A run that never steps its env logs its evaluations as run/return too.
    if len(means.values) and not np.array_equal(means.values, evaluations.values):
        return LOGGED_MEAN, means
    return EVALUATION if len(evaluations.values) else EPISODES, evaluations


def _logged(logs: RunLogs, key: str, steps: np.ndarray, clock: np.ndarray) -> Returns:
    if (values := logs.progress_column(key)) is None:
        return Returns(*np.empty((3, 0)))
    rows = np.flatnonzero(np.isfinite(steps) & ~np.isnan(values))
    rows = rows[np.argsort(steps[rows], kind="stable")]
    return Returns(steps[rows], clock[rows], _bounded(values[rows]))


def _clock(logs: RunLogs, steps: np.ndarray, is_ours: bool) -> np.ndarray:
    """The seconds of training at each row of the progress file."""
    if (hours := logs.progress_column("hours")) is not None:
        return _bounded(hours * 3600)
    speeds = logs.progress_column("fps")
    if is_ours and speeds is not None and (speeds > 0).all():  # ours is the speed since the row before
        return _bounded(np.cumsum(np.diff(steps, prepend=0) / speeds))
    return np.full(len(steps), np.nan)


def _score(result: Result, returns: Returns) -> None:
    values, window = returns.values, WINDOW if result.source == EPISODES else 1
    means = trailing_mean(values, window)
    result.score = means[-1] = _finite_mean(values[-window:])
    if result.source == EPISODES:
        result.episodes, result.start = len(values), _finite_mean(values[:FIRST_EPISODES])
    # With the times in it, two runs that merely score alike are not taken for copies.
    if np.isfinite(returns.seconds).any():
        result.fingerprint = hashlib.sha256(np.array(returns).tobytes()).hexdigest()
    if broken := np.isnan(values).sum():
        result.remarks.append(f"NaN or infinite, and so skipped: {broken:,} of {count(len(values), 'return')}.")
    rows = np.flatnonzero(np.isfinite(means))
    if result.episodes >= WINDOW and len(rows) > FIRST_EPISODES:  # the mean of a few is noise that stretches the axis
        means[: rows[FIRST_EPISODES - 1]] = np.nan
    result.curve = _thinned(returns._replace(values=means))


def _up_to(returns: Returns, cut: int | None) -> Returns:
    return Returns(*(column[returns.steps <= (cut or math.inf)] for column in returns))


def _thinned(returns: Returns) -> Returns:
    """Enough of its finite points to draw it, with the last."""
    rows = np.flatnonzero(np.isfinite(returns.values))
    if len(rows) > _POINTS:
        marks = np.linspace(returns.steps[rows[0]], returns.steps[rows[-1]], _POINTS)
        rows = np.union1d(rows[np.searchsorted(returns.steps[rows], marks[:-1])], rows[-1:])
    return Returns(*(column[rows] for column in returns))


def _positive(value: Any) -> float | None:
    return value if isinstance(value, int | float) and 0 < value < _LARGEST else None


def _bounded(values: np.ndarray) -> np.ndarray:
    return np.where(np.abs(values) < _LARGEST, values, np.nan)


def _finite_mean(values: np.ndarray) -> float:
    finite = values[np.isfinite(values)]
    return float(finite.mean()) if len(finite) else math.nan
