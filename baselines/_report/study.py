"""The numbers of a report: which runs count, their scores, and how the methods compare."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from baselines._errors import UsageError
from baselines._logs.curves import suggest_key
from baselines._report import statistics
from baselines._report.methods import grouped
from baselines._report.metric import Metric
from baselines._report.results import Result
from baselines._report.scales import Scale, scale_of_runs, scales_from_reference
from baselines._report.statistics import ENOUGH_SEEDS, SIGNIFICANCE, Estimate

MOST_COMPARED = 16
"""Pairs grow with the square of the methods, so only the best are paired."""
NO_SCORE, UNFINISHED, REPEAT = "no score", "unfinished", "repeat"
BETTER, WORSE, UNCLEAR, TOO_FEW = "better", "worse", "no clear difference", "too few seeds"
HIGHER, LOWER = "higher", "lower"


class Cell(NamedTuple):
    """The seeds of one method on one env."""

    env: str
    method: str
    runs: list[Result]

    @property
    def scores(self) -> np.ndarray:
        return np.array([run.score for run in self.runs])

    @property
    def scored_by(self) -> str:
        return " and ".join(sorted({run.scored_by for run in self.runs}))

    @property
    def deviation(self) -> float:
        return float(self.scores.std(ddof=1)) if len(self.runs) > 1 else math.nan

    def last_mean(self, side: str) -> float:
        """Of the seeds' last values on a side curve. NaN unless all have it."""
        curves = [run.side_curves.get(side) for run in self.runs]
        return float(np.mean([curve.values[-1] if curve else math.nan for curve in curves]))

    @property
    def steps(self) -> np.ndarray:
        return np.array([run.steps for run in self.runs], float)

    @property
    def seconds(self) -> float:
        known = [run.seconds for run in self.runs if math.isfinite(run.seconds)]
        return float(np.mean(known)) if known else math.nan


class Overall(NamedTuple):
    method: str
    iqm: Estimate
    mean: Estimate


class Pair(NamedTuple):
    method: str
    other: str
    envs: int
    probability: Estimate
    p_value: float
    has_winner: bool
    """Whether it is known which way is better."""

    @property
    def verdict(self) -> str:
        if self.probability.interval is None or self.probability.seeds < ENOUGH_SEEDS:
            return TOO_FEW
        if self.p_value > SIGNIFICANCE:  # with few seeds, the interval alone names a winner too often
            return UNCLEAR
        low, high = np.round(self.probability.interval, 9)
        above, below = (BETTER, WORSE) if self.has_winner else (HIGHER, LOWER)
        return above if low > 0.5 else below if high < 0.5 else UNCLEAR

    def turned(self) -> "Pair":
        value, interval, seeds = self.probability
        opposite = Estimate(1 - value, interval and (1 - interval[1], 1 - interval[0]), seeds)
        return self._replace(method=self.other, other=self.method, probability=opposite)


def require_key(results: Sequence[Result], key: str) -> None:
    if any(math.isfinite(run.score) for run in results):
        return
    known = {name for run in results for name in run.keys}
    if not known or any(run.has_key for run in results):
        raise UsageError(
            f"No run has a finite last value of {key!r} in a progress file. Try again when one has, or with more "
            "--steps if you gave it."
        )
    advice = suggest_key(key, known)
    if key.startswith("info/"):
        advice += f" Training logs that key only with --info_keywords={key.removeprefix('info/')}."
    raise UsageError(f"No run has numbers for {key!r}. {advice}")


def leave_out_runs(results: Sequence[Result], counts_unfinished: bool) -> None:
    """Set `left_out` on the runs that must not count."""
    scored = [run for run in results if math.isfinite(run.score)]
    if not scored:
        remark = next((f" {run.name}: {run.remarks[0]}" for run in results if run.remarks), "")
        raise UsageError(
            "No run has a score: none has finished an episode, or logged a mean return or an evaluation. Try again "
            f"when one has, or with more --steps if you gave it. Offline runs need --eval_episodes.{remark}"
        )
    counts_unfinished |= all(run.unfinished for run in scored)
    seen = set()
    for run in sorted(results, key=lambda run: (bool(run.unfinished), -run.steps)):
        identity = run.method, run.env, (run.fingerprint or run.name) if run.seed is None else run.seed
        if not math.isfinite(run.score):
            run.left_out = NO_SCORE
        elif run.unfinished and not counts_unfinished:
            run.left_out = UNFINISHED
        elif identity in seen:
            run.left_out = REPEAT
        else:
            seen.add(identity)


def score_by_evaluation(results: Sequence[Result]) -> None:
    """On each env where all the runs that count have one. Training returns include exploration, and lag."""
    lacking = {run.env for run in results if not run.left_out and not math.isfinite(run.evaluation)}
    for run in results:
        if run.env not in lacking and math.isfinite(run.evaluation):
            run.score, run.is_scored_by_evaluation = run.evaluation, True


@dataclass
class Study:
    title: str
    results: Sequence[Result]
    reference: Mapping[str, Scale] | None
    cut: int | None
    jobs_without_logs: Sequence[str]
    metric: Metric

    @cached_property
    def counted(self) -> list[Result]:
        return [run for run in self.results if not run.left_out]

    @cached_property
    def cells(self) -> dict[tuple[str, str], Cell]:
        """By env and method, with each env's best method first."""
        groups = grouped(self.counted, lambda run: (run.env, run.method))
        cells = [Cell(runs[0].env, runs[0].method, runs) for runs in groups]
        cells.sort(key=lambda cell: (cell.env, -self.metric.sign * cell.scores.mean(), cell.method))
        return {(cell.env, cell.method): cell for cell in cells}

    @cached_property
    def envs(self) -> list[str]:
        return sorted({env for env, _ in self.cells})

    @cached_property
    def evaluated_envs(self) -> list[str]:
        """Those on which all scores are evaluations."""
        return sorted(set(self.envs) - {run.env for run in self.counted if not run.is_scored_by_evaluation})

    @cached_property
    def methods(self) -> list[str]:
        return sorted({method for _, method in self.cells})

    @cached_property
    def version_sets(self) -> dict[str, str]:
        """A name for each set of package versions, which most runs share."""
        sets = dict.fromkeys(run.versions for run in self.results if run.versions)
        return {text: "Versions" if len(sets) == 1 else f"Versions {place}" for place, text in enumerate(sets, 1)}

    def envs_of(self, method: str) -> list[str]:
        return [env for env in self.envs if (env, method) in self.cells]

    def cells_on(self, env: str) -> list[Cell]:
        return [cell for cell in self.cells.values() if cell.env == env]

    @cached_property
    def scales(self) -> dict[str, Scale]:
        sign = self.metric.sign
        if self.reference is not None:
            return scales_from_reference(self.reference, self.envs, sign)
        return {env: scale_of_runs([run for run in self.counted if run.env == env], sign) for env in self.envs}

    @cached_property
    def overall_envs(self) -> list[str]:
        """Methods can only be ranked on envs that they all have. These are the envs that use the most cells."""
        owned = [frozenset(self.envs_of(method)).intersection(self.scales) for method in self.methods]
        choices = {first & second for first, second in itertools.product(set(owned), repeat=2)}
        choices = {*choices, frozenset.intersection(*owned)} - {frozenset()}

        def worth(envs: list[str]) -> tuple[bool, int, int]:
            methods = sum(own.issuperset(envs) for own in owned)
            return methods > 1, methods * len(envs), len(envs)

        return max(sorted(map(sorted, choices)), key=worth)

    @property
    def is_scaled(self) -> bool:
        return self.reference is not None or len(self.overall_envs) > 1

    @cached_property
    def overall(self) -> list[Overall]:
        """The best first."""
        rows = []
        for method in self.methods:
            if set(self.envs_of(method)).issuperset(self.overall_envs):
                scores = self._scores(method, self.overall_envs)
                if self.is_scaled:
                    scores = [self.scales[env].apply(row) for env, row in zip(self.overall_envs, scores, strict=True)]
                rows.append(Overall(method, statistics.interquartile_mean(scores), statistics.mean(scores)))
        sign = 1 if self.is_scaled else self.metric.sign
        return sorted(rows, key=lambda row: -sign * float(f"{row.iqm.value:.12g}"))  # float noise must break no tie

    @cached_property
    def paired_methods(self) -> list[str]:
        return list(dict.fromkeys([*(row.method for row in self.overall), *self.methods]))[:MOST_COMPARED]

    @cached_property
    def pairs(self) -> list[Pair]:
        """Each on the envs that both methods have, with the likelier winner first."""
        pairs = []
        for method, other in itertools.combinations(self.paired_methods, 2):
            if envs := [env for env in self.envs_of(method) if (env, other) in self.cells]:
                scores = [[self.metric.sign * row for row in self._scores(name, envs)] for name in (method, other)]
                probability = statistics.probability_of_beating(*scores)
                p_value = statistics.permutation_p_value(*scores)
                pair = Pair(method, other, len(envs), probability, p_value, self.metric.better is not None)
                pairs.append(pair if probability.value >= 0.5 else pair.turned())
        return pairs

    def _scores(self, method: str, envs: Sequence[str]) -> list[np.ndarray]:
        return [self.cells[env, method].scores for env in envs]
