import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from baselines._report.statistics import interquartile_mean, mean, permutation_p_value, probability_of_beating

quick = settings(derandomize=True, max_examples=25, deadline=None)
with_ties = st.lists(st.integers(-4, 4), min_size=1, max_size=7).map(lambda scores: np.array(scores, float))


def arrays(*rows):
    return [np.array(row, float) for row in rows]


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([[7]], 7),
        ([[1, 2, 9]], 4),
        ([[1, 2, 3, 1e30]], 2.5),
        ([[-1e30, 3, 4, 8], [1, 2, 7, 9]], 4),
        # The first env's runs weigh 1/4 and the second's 1/12. A quarter goes from each end: 0, and 7, 8 and 9.
        ([[0, 1], [2, 3, 4, 7, 8, 9]], (1 / 4 + 9 / 12) * 2),
    ],
)
def test_interquartile_means_worked_by_hand(scores, expected):
    assert interquartile_mean(arrays(*scores)).value == pytest.approx(expected)


@quick
@given(st.integers(1, 4), st.integers(1, 7), st.integers(0, 99))
def test_the_interquartile_mean_is_scipys_trimmed_mean(envs, seeds, key):
    scores = np.random.default_rng(key).lognormal(size=(envs, seeds))
    assert interquartile_mean(list(scores)).value == pytest.approx(stats.trim_mean(scores, 0.25, axis=None))


def test_envs_weigh_the_same_in_the_mean():
    assert mean(arrays([0], [1, 2, 3])).value == 1


def test_a_probability_worked_by_hand():
    # On the first env 2 wins and a tie in 4 pairs, and on the second 1 win in 3.
    assert probability_of_beating(arrays([1, 3], [5]), arrays([1, 2], [4, 6, 7])).value == pytest.approx(23 / 48)


@quick
@given(st.lists(st.tuples(with_ties, with_ties), min_size=1, max_size=3))
def test_the_probability_is_scipys_mann_whitney_statistic(envs):
    expected = np.mean([stats.mannwhitneyu(x, y, method="exact").statistic / (len(x) * len(y)) for x, y in envs])
    assert probability_of_beating(*zip(*envs, strict=True)).value == pytest.approx(expected)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([[3.5, 4.5, 6, 7, 8]], [[1, 2, 3, 4, 5]]),
        ([[0, 0, 1]], [[0, 1, 1, 1, 1, 2]]),
        ([[1, 1]], [[1, 1]]),
        ([[2, 3, 3], [80, 95]], [[1, 2], [70, 75, 85, 90]]),
    ],
)
def test_the_permutation_test_agrees_with_scipys(first, second):
    def wins(ours, theirs, axis):
        ranks = stats.rankdata(np.concatenate([ours, theirs], axis), axis=axis)[..., : ours.shape[axis]]
        return (ranks.mean(axis) - (ours.shape[axis] + 1) / 2) / theirs.shape[axis]

    # SciPy lists each env's permutations, and the stratified test takes every combination of them.
    tests = [stats.permutation_test(env, wins, n_resamples=np.inf) for env in zip(first, second, strict=True)]
    leads = sum(np.ix_(*(test.null_distribution - test.statistic for test in tests)))
    expected = min(1, 2 * (leads > -1e-9).mean(), 2 * (leads < 1e-9).mean())
    assert len(tests) > 1 or expected == pytest.approx(tests[0].pvalue)
    assert permutation_p_value(arrays(*first), arrays(*second)) == pytest.approx(expected, rel=0.1)


def scipys_interval(strata, statistic):
    # SciPy resamples each of several samples by itself, which is the stratified bootstrap.
    result = stats.bootstrap(strata, statistic, n_resamples=20_000, method="percentile", rng=np.random.default_rng(1))
    return tuple(result.confidence_interval)


def test_intervals_agree_with_scipys_bootstrap():
    rng = np.random.default_rng(0)
    first, second = (list(rng.normal([[0], [2], [5]], 1, (3, 8)) + lead) for lead in (0.5, 0))

    def iqm(*strata, axis):
        return stats.trim_mean(np.concatenate(strata, axis), 0.25, axis)

    def plain_mean(*strata, axis):
        return np.concatenate(strata, axis).mean(axis)

    def wins(*strata, axis):
        tests = [stats.mannwhitneyu(strata[env], strata[3 + env], axis=axis, method="asymptotic") for env in range(3)]
        return np.mean([test.statistic / 64 for test in tests], axis=0)

    assert interquartile_mean(first).interval == pytest.approx(scipys_interval(first, iqm), abs=0.02)
    assert mean(first).interval == pytest.approx(scipys_interval(first, plain_mean), abs=0.015)
    expected = scipys_interval(first + second, wins)
    assert probability_of_beating(first, second).interval == pytest.approx(expected, abs=0.011)


def test_intervals_worked_by_hand():
    # A resample of (0, 0, 3) has the mean 3 with probability 1/27, which is more than 2.5%.
    assert mean(arrays([0, 0, 3])).interval == (0, 3)
    # With four runs that takes 1/256, and three 3s or more take 13/256.
    assert mean(arrays([0, 0, 0, 3])).interval == (0, 2.25)
    # Seeds never move between envs.
    assert mean(arrays([0, 0], [8, 8])).interval == (4, 4)


def test_one_seed_on_any_env_gives_no_interval():
    assert interquartile_mean(arrays([1, 2, 3], [4])).interval is None
    assert probability_of_beating(arrays([1, 2]), arrays([3])) == (0, None, 1)


def test_the_order_of_seeds_moves_nothing():
    scores = np.random.default_rng(0).normal(size=9)
    assert interquartile_mean([scores]).interval == interquartile_mean([scores[::-1]]).interval
