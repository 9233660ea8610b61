import numpy as np
import pytest

from baselines import UsageError
from baselines.her.her_sampler import make_sample_her_transitions
from baselines.her.normalizer import IdentityNormalizer, Normalizer
from baselines.her.replay_buffer import ReplayBuffer

SHAPES = {"o": (5, 1), "ag": (5, 1), "g": (4, 1), "u": (4, 2), "info_cost": (4, 1)}


def episodes(*numbers):
    """Episode n achieves 10 n, 10 n + 1 and so on, and pursues -1."""
    achieved = (10.0 * np.array(numbers)[:, None] + np.arange(5))[..., None]
    steps = achieved[:, :4]
    return {"o": -achieved, "ag": achieved, "g": 0 * steps - 1, "u": np.tile(steps, 2), "info_cost": 2 * steps}


def sampler(strategy="future"):
    return make_sample_her_transitions(strategy, 4, lambda ag_2, g, info: (g - ag_2 + info["cost"])[:, 0])


@pytest.mark.parametrize(
    ("strategy", "pairs"),
    [
        ("future", {(t, goal) for t in range(4) for goal in range(t + 1, 5)}),
        ("final", {(t, 4) for t in range(4)}),
        ("episode", {(t, goal) for t in range(4) for goal in range(1, 5)}),
        ("none", set()),
    ],
)
def test_the_sampler(strategy, pairs):
    np.random.seed(0)
    given = episodes(1, 2)
    rows = sampler(strategy)(given, 5000)
    np.testing.assert_equal(given, episodes(1, 2))
    assert set(rows) == {*SHAPES, "o_2", "ag_2", "r"}
    assert np.array_equal(rows["ag_2"], rows["ag"] + 1) and np.array_equal(rows["o_2"], -rows["ag_2"])
    assert np.array_equal(rows["r"], (rows["g"] + rows["ag"] - 1)[:, 0])
    is_new = rows["g"] >= 0
    assert is_new.mean() == pytest.approx(0.8 if pairs else 0, abs=0.02)
    assert np.array_equal(rows["g"][is_new] // 10, rows["ag"][is_new] // 10)
    assert set(zip(rows["ag"][is_new] % 10, rows["g"][is_new] % 10, strict=True)) == pairs


def test_the_buffer_fills_overwrites_and_clears():
    np.random.seed(0)
    buffer = ReplayBuffer(SHAPES, 13, 4, sampler())
    buffer.store_episode(episodes(1, 2))
    assert (buffer.full, buffer.get_current_size(), buffer.get_current_episode_size()) == (False, 8, 2)
    assert set(buffer.sample(100)["ag_2"][:, 0] // 10) == {1, 2}
    buffer.store_episode(episodes(3, 4, 5, 6))
    assert (buffer.full, buffer.get_current_size(), buffer.get_transitions_stored()) == (True, 12, 24)
    assert set(buffer.sample(100)["ag_2"][:, 0] // 10) == {4, 5, 6}
    buffer.clear_buffer()
    with pytest.raises(UsageError, match="empty"):
        buffer.sample(1)
    with pytest.raises(UsageError, match=r"u is \(1, 3, 2\)"):
        buffer.store_episode(episodes(1) | {"u": np.zeros((1, 3, 2))})


def test_the_normalizer_starts_from_one_sample_of_zeros():
    normalizer = Normalizer(2, eps=0.1, default_clip_range=2)
    normalizer.update([[4, 0], [4, 0]])
    normalizer.update([8, 0])
    assert normalizer.mean.tolist() == [0, 0] and normalizer.std.tolist() == [1, 1]
    normalizer.recompute_stats()
    assert [*normalizer.mean, *normalizer.std] == pytest.approx([4, 0, 8**0.5, 0.1])
    assert normalizer.normalize(np.array([4, 1])) == pytest.approx([0, 2])
    assert normalizer.denormalize(normalizer.normalize(np.array([1, 1]), 100)) == pytest.approx([1, 1])


def test_the_identity_normalizer_only_scales():
    normalizer = IdentityNormalizer(2, std=2)
    normalizer.update([[5, 5]])
    normalizer.recompute_stats()
    assert normalizer.normalize(np.array([4, 1])).tolist() == [2, 0.5]
    assert normalizer.denormalize(np.array([4, 1])).tolist() == [8, 2]
