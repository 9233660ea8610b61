import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from baselines.common.running_mean_std import RunningMeanStd, TfRunningMeanStd


def test_starts_from_a_prior_of_epsilon_samples():
    fresh, heavy = RunningMeanStd(shape=(2,)), TfRunningMeanStd(epsilon=2)
    assert (fresh.mean.tolist(), fresh.var.tolist(), fresh.count) == ([0, 0], [1, 1], 1e-4)
    heavy.update_from_moments(4, 3, 2)
    assert (heavy.mean, heavy.var, heavy.count) == (2, 6, 4)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.integers(0, 5), max_size=8).filter(any), st.sampled_from([(), (3,), (2, 2)]))
def test_any_batching_matches_numpy_far_from_zero(sizes, shape):
    samples = np.random.default_rng(0).normal(1e5, 1, (sum(sizes), *shape)).astype(np.float32)
    running = RunningMeanStd(0, shape)
    for batch in np.split(samples, np.cumsum(sizes)):
        running.update(batch)
    assert running.count == len(samples)
    np.testing.assert_allclose(running.mean, samples.mean(0, np.float64), rtol=1e-12, strict=True)
    np.testing.assert_allclose(running.var, samples.var(0, np.float64), atol=1e-8, strict=True)


def test_a_restored_state_carries_on_alike():
    running, twin = RunningMeanStd(), RunningMeanStd()
    running.update([1, 2, 6])
    state = running.get_state()
    running.update([9])
    twin.set_state(state)
    twin.update([9])
    assert twin.get_state() == running.get_state()
