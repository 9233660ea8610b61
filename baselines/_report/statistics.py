"""Statistics of a few seeds on several envs, with stratified bootstrap intervals (Agarwal et al., 2021).

A method's scores come as one array for each env. Each env weighs the same, however many seeds it has.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

RESAMPLES = 10_000
ENOUGH_SEEDS = 5
"""With fewer on an env, the bootstrap's intervals are much too narrow."""
SIGNIFICANCE = 0.05

Scores = Sequence[np.ndarray]


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None
    """For 95%. None where an env has one seed, which shows no spread."""
    seeds: int
    """The fewest on any env."""


def interquartile_mean(scores: Scores) -> Estimate:
    return _estimate(_middle_mean, scores)


def mean(scores: Scores) -> Estimate:
    return _estimate(lambda samples: np.mean([sample.mean(axis=1) for sample in samples], axis=0), scores)


def probability_of_beating(first: Scores, second: Scores) -> Estimate:
    """That a run of `first` scores above a run of `second` on a random env. A tie counts as half."""

    def share_of_wins(samples: Scores) -> np.ndarray:
        pairs = zip(samples[: len(first)], samples[len(first) :], strict=True)
        return np.mean([_share_of_wins(ours, theirs) for ours, theirs in pairs], axis=0)

    return _estimate(share_of_wins, [*first, *second])


def permutation_p_value(first: Scores, second: Scores) -> float:
    """Two-sided, for the probability of beating. Runs are shuffled between the methods within each env."""
    rng, observed, shuffled = np.random.default_rng(0), 0.0, np.zeros(RESAMPLES)
    for ours, theirs in zip(first, second, strict=True):
        pooled = np.sort(np.concatenate([ours, theirs]))
        # A run's wins less its losses. Summed over a method's runs, those among themselves cancel out.
        leads = (pooled.searchsorted(pooled) + pooled.searchsorted(pooled, "right") - len(pooled)) / len(theirs)
        observed += leads[pooled.searchsorted(ours)].mean()
        shuffled += rng.permuted(np.tile(leads, (RESAMPLES, 1)), axis=1)[:, : len(ours)].mean(axis=1)
    as_extreme = min((shuffled >= observed - 1e-9).sum(), (shuffled <= observed + 1e-9).sum())
    return min(1.0, 2 * (int(as_extreme) + 1) / (RESAMPLES + 1))


def _estimate(statistic: Callable[[Scores], np.ndarray], strata: Scores) -> Estimate:
    """`statistic` takes a row of each stratum for each resample."""
    value, seeds = float(statistic([stratum[None] for stratum in strata])[0]), min(map(len, strata))
    if seeds < 2:
        return Estimate(value, None, seeds)
    # A new generator and sorted scores, so that neither other methods nor the runs' names move an interval.
    rng = np.random.default_rng(0)
    resampled = statistic([rng.choice(np.sort(stratum), (RESAMPLES, len(stratum))) for stratum in strata])
    low, high = np.percentile(resampled, [2.5, 97.5])
    return Estimate(value, (float(low), float(high)), seeds)


def _middle_mean(samples: Scores) -> np.ndarray:
    """Cuts the weight of a quarter of the runs, rounded down to whole runs, from each end."""
    pooled = np.concatenate(list(samples), axis=1)
    weights = np.concatenate([np.full(sample.shape[1], 1 / sample.shape[1] / len(samples)) for sample in samples])
    cut = len(weights) // 4 / len(weights)
    order = pooled.argsort(axis=1)
    kept = np.diff(weights[order].cumsum(axis=1).clip(cut, 1 - cut), axis=1, prepend=cut)
    kept[kept < 1e-12] = 0  # or rounding would let a huge outlier leak in
    return np.average(np.take_along_axis(pooled, order, axis=1), axis=1, weights=kept)


def _share_of_wins(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    # One seed at a time, so that memory doesn't grow with the square of the seeds.
    lead = sum(np.sign(ours - column[:, None]).sum(axis=1) for column in theirs.T)
    return 0.5 + lead / (2 * ours.shape[1] * theirs.shape[1])
