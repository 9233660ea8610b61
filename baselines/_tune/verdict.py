"""Whether the best trials beat the starting point, on seeds that had no part in choosing them."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from baselines._report.statistics import SIGNIFICANCE, permutation_p_value
from baselines._tune.plan import START


@dataclass(frozen=True)
class Tuning:
    """The result of `tune`."""

    config: Path
    """best.yaml."""
    settings: dict[str, Any]
    """What that holds."""
    trial: int
    """The number of its trial. 0 is the starting point."""
    beats_start: bool
    p_value: float
    """One-sided, and corrected for the choice among the finalists."""
    scores: dict[int, list[float]]
    """On the fresh seeds, by trial."""


class Verdict:
    """`scores` has those of the start and of the finalists, by trial. A run that diverged has -inf."""

    def __init__(self, scores: Mapping[int, Sequence[float]]) -> None:
        self._scores = {number: np.array(values, float) for number, values in scores.items()}
        self._finalists = [number for number in scores if number != START]
        self.p_values = {number: self._p_value(number) for number in self._finalists}
        proven = [number for number, p in self.p_values.items() if p <= SIGNIFICANCE and self._leads(number)]
        self.beats_start = bool(proven)
        self.best = max(proven or [START, *self._finalists], key=lambda number: self._scores[number].mean())

    def _leads(self, number: int) -> bool:
        return bool(self._scores[number].mean() > self._scores[START].mean())

    def _p_value(self, number: int) -> float:
        """Of a rank test, times the number of finalists: each is a further chance of a lucky win (Bonferroni)."""
        ours, theirs = self._scores[number], self._scores[START]
        half = permutation_p_value([ours], [theirs]) / 2
        wins_more = (ours[:, None] > theirs).sum() > (ours[:, None] < theirs).sum()
        return min(1.0, half * len(self._finalists)) if wins_more else 1.0

    def table(self, in_search: Mapping[int, float]) -> str:
        lines = [f"{'trial':<10}{'search':>10}{'fresh mean':>12}{'worst':>10}{'best':>10}{'p':>8}"]
        for number, scores in self._scores.items():
            name, p = (f"{number} (start)", "") if number == START else (str(number), f"{self.p_values[number]:.3f}")
            figures = f"{in_search.get(number, math.nan):>10.4g}{scores.mean():>12.4g}{scores.min():>10.4g}"
            lines.append(f"{name:<10}{figures}{scores.max():>10.4g}{p:>8}".rstrip())
        return "\n".join(lines)

    def words(self, start: str) -> str:
        """`start` names the starting point."""
        seeds, count = len(self._scores[START]), len(self._finalists)
        means = f"{self._scores[self.best].mean():.4g} against {self._scores[START].mean():.4g}"
        on_seeds = f"on {seeds} fresh seed{'s' * (seeds != 1)}"
        p = f"p = {self.p_values.get(self.best, 1):.3f}" + f", corrected for {count} finalists" * (count > 1)
        if self.beats_start:
            text = f"Trial {self.best} beats {start}: {means} {on_seeds} ({p})."
            text += " As the best of several, its mean may be a little high." * (count > 1)
        elif self.best == START:
            text = f"No trial beat {start} {on_seeds}, so keep it."
        else:
            text = f"No trial is shown to beat {start}. Trial {self.best} has the best mean, {means} {on_seeds}, "
            is_hopeless = count / math.comb(2 * seeds, seeds) > SIGNIFICANCE
            text += f"but that may be luck ({p}). "
            text += "So few seeds can't show a gain: raise --seeds." if is_hopeless else "More --seeds may tell."
        return textwrap.fill(text, 110)
