"""Putting the scores of different envs on one scale."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from baselines._errors import UsageError
from baselines._logs.frames import as_numbers, frame_of_csv
from baselines._logs.tables import CsvFile, find_column
from baselines._report.results import Result
from baselines._report.words import listing


class Scale(NamedTuple):
    """The scores that count as 0 and as 1. Where lower is better, `low` is the larger."""

    low: float
    high: float

    def apply(self, scores: np.ndarray) -> np.ndarray:
        return (scores - self.low) / (self.high - self.low) if self.high != self.low else np.ones(len(scores))


def scale_of_runs(runs: Sequence[Result], sign: int) -> Scale:
    """From where learning starts, since from the worst score a tiny gap between good runs would fill the scale."""
    scores = [sign * run.score for run in runs]
    starts = [sign * run.start for run in runs if math.isfinite(run.start)]
    return Scale(sign * min(*scores, float(np.mean(starts)) if starts else math.inf), sign * max(scores))


def read_reference(path: str) -> dict[str, Scale]:
    """By the env's name in lower case."""
    frame = frame_of_csv(CsvFile(path, ("env", "high")))
    env, low, high = (find_column(frame.columns, name) for name in ("env", "low", "high"))
    if env is None or high is None or (low is None and len(frame.columns) > 2):
        raise UsageError(
            f"{path} has the columns {list(frame)[:8]}. Start it with the row env,low,high, or with env,high if "
            "every low is 0."
        )
    lows = np.zeros(len(frame)) if low is None else as_numbers(frame[low])
    scales: dict[str, Scale] = {}
    for row, name, *ends in zip(frame.index, frame[env], lows, as_numbers(frame[high]), strict=True):
        if not isinstance(name, str):
            raise UsageError(f"{path}, row {row} names no env. Give an id, such as Hopper-v5.")
        if not -math.inf < ends[0] < ends[1] < math.inf:
            raise UsageError(
                f"{path}, row {row}: {name} goes from {ends[0]:g} to {ends[1]:g}. Give two plain numbers, with high "
                "above low, or delete the row."
            )
        if name.lower() in scales:
            raise UsageError(f"{path}, row {row} names {name} again. Keep one row for each env.")
        scales[name.lower()] = Scale(*map(float, ends))
    return scales


def scales_from_reference(reference: Mapping[str, Scale], envs: Sequence[str], sign: int) -> dict[str, Scale]:
    """A name without a version stands for any version."""
    found = {env: reference.get(env.lower()) or reference.get(re.sub(r"-v\d+$", "", env.lower())) for env in envs}
    if not any(found.values()):
        raise UsageError(f"--reference names none of the runs' envs. Add a row for {listing(envs)}.")
    return {env: Scale(*scale[::sign]) for env, scale in found.items() if scale}
