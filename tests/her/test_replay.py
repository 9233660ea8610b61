import gymnasium_robotics
import numpy as np
import pytest

from baselines import NonFiniteError, UsageError
from baselines.common.vec_env import DummyVecEnv
from baselines.her.replay import HindsightReplay
from baselines.kit import GoalEnv
from tests.envs import Counter
from tests.her.envs import AsGoalEnv, BitFlip, Tagged
from tests.her.support import replay_after

LENGTHS = (1, 7, 1000)


def filled(strategy="future", steps=30, capacity=1000, replay_k=4, env=None):
    """Three envs with episodes of LENGTHS. Goals are (env, episode, step), as those of `Tagged`."""
    replay = HindsightReplay(GoalEnv(DummyVecEnv([lambda: env or Tagged(1)])), capacity, 3, 1, strategy, replay_k)
    for step in range(steps):
        tags = np.float32([(index, *divmod(step, length)) for index, length in enumerate(LENGTHS)])
        reached = tags + np.array([0, 0, 1])
        rows = {"o": tags, "ag": tags, "g": -1, "u": 0, "o_2": reached, "ag_2": reached}
        infos = [{"cost": step / 2 if step else 0, "text": "no", "ragged": [[1], [1, 2]]}] * 3
        replay.add(rows, infos, reached[:, 2] == LENGTHS)
    return replay


def sample(replay, size=30_000):
    return replay.sample(np.random.default_rng(0), size)


@pytest.mark.parametrize(("strategy", "capacity"), [("future", 1000), ("future", 31), ("final", 31), ("episode", 31)])
def test_new_goals_are_uniform_over_those_that_the_strategy_allows(strategy, capacity):
    replay = filled(strategy, capacity=capacity)
    stored = {tuple(tag) for tag in replay.table["ag_2"][: len(replay.table)].tolist()}
    batch = sample(replay, 100_000)
    is_new = batch.g[:, 0] >= 0
    assert is_new.mean() == pytest.approx(0.8, abs=0.01)
    assert np.array_equal(batch.r, (batch.g == batch.ag_2).all(axis=1) - 1.0)
    assert len(stored) == min(90, capacity)
    for tag in stored:
        episode = sorted(other for other in stored if other[:2] == tag[:2])
        allowed = {"future": episode[episode.index(tag) :], "final": episode[-1:], "episode": episode}[strategy]
        goals, counts = np.unique(batch.g[is_new & (batch.ag_2 == tag).all(axis=1)], axis=0, return_counts=True)
        assert list(map(tuple, goals.tolist())) == allowed
        expected = 80_000 / len(stored) / len(allowed)
        assert np.abs(counts - expected).max() < 5 * expected**0.5


@pytest.mark.parametrize(("strategy", "replay_k", "share"), [("none", 4, 0), ("future", 0, 0), ("final", 1, 0.5)])
def test_the_share_of_new_goals(strategy, replay_k, share):
    assert (sample(filled(strategy, replay_k=replay_k)).g[:, 0] >= 0).mean() == pytest.approx(share, rel=0.03)


def test_a_restored_replay_samples_the_same_and_keeps_its_infos():
    class Costly(Tagged):
        def compute_reward(self, achieved_goal, desired_goal, info):
            assert set(info) == {"cost", "text", "ragged"} and info["text"] == "no"
            return -info["cost"]

    first, second = filled(capacity=31, env=Costly(1)), filled(steps=0, capacity=31, env=Costly(1))
    second.set_state(first.get_state())
    batch = sample(second, 200)
    np.testing.assert_equal(batch, sample(first, 200))
    assert np.array_equal(batch.r, -(batch.o[:, 1] * np.take(LENGTHS, batch.o[:, 0].astype(int)) + batch.o[:, 2]) / 2)


def test_episodes_that_end_early_are_stored_whole():
    replay = replay_after(DummyVecEnv([lambda: Tagged(1, name=0), lambda: Tagged(21, name=1)]), 100)
    stored = replay.table["ag_2"][: len(replay.table)]
    assert len(stored) == 100
    assert stored[(stored[:, :2] == (0, 0)).all(axis=1), 2].tolist() == [1]
    assert stored[(stored[:, :2] == (1, 0)).all(axis=1), 2].tolist() == list(range(1, 22))
    batch = sample(replay)
    is_new = batch.g[:, 0] >= 0
    assert np.array_equal(batch.g[is_new, :2], batch.o[is_new, :2])
    assert np.array_equal(batch.o_2, batch.o + np.array([0, 0, 1]))


def test_only_a_time_limit_keeps_the_last_states_value():
    flags = [(False, True), (True, False), (True, True)]
    env = DummyVecEnv([lambda i=i: AsGoalEnv(Counter(1, *flags[i], 10 * i, Tagged.action_space)) for i in range(3)])
    batch = sample(replay_after(env, 3), 100)
    assert set(batch.o[:, 0]) == {0, 10, 20} and np.array_equal(batch.is_terminal, batch.o[:, 0] >= 10)


def test_an_end_by_success_belongs_to_its_goal_and_any_other_to_all_goals():
    env = DummyVecEnv([lambda: Tagged(2, name=0, is_success=True), lambda: Tagged(2, name=1)])
    batch = sample(replay_after(env, 100))
    is_last, was_success, is_new = batch.o_2[:, 2] == 2, batch.o[:, 0] == 0, batch.g[:, 0] >= 0
    assert np.array_equal(batch.is_terminal, is_last & ~(was_success & is_new))


def test_a_method_that_a_subclass_left_undefined_is_not_asked():
    class Unfinished(Tagged, gymnasium_robotics.GoalEnv):
        pass

    assert not sample(filled(env=Unfinished(1)), 10).is_terminal.any()


def test_compute_terminated_judges_each_goal():
    batch = sample(replay_after(BitFlip(3), 90, horizon=90))
    assert np.array_equal(batch.is_terminal, batch.r == 0) and 0.2 < batch.is_terminal.mean() < 0.9


@pytest.mark.parametrize(
    "method",
    [
        lambda a, g, info: -np.abs(a - g).sum(axis=-1) * info["scale"],
        lambda a, g, info: -float(np.abs(a - g).sum()) * info["scale"],
        lambda a, g, info: -sum(abs(x - y) for x, y in zip(a, g, strict=True)) * info["scale"],
        lambda a, g, info: -np.abs(a - g).sum(axis=1) * info["scale"],
        lambda a, g, info: -np.abs(a - g).sum() * info["scale"] if a[0] != 99 else 0,
    ],
    ids=["either", "sums a batch", "wrong axis", "only batches", "raises on a batch"],
)
def test_rewards_are_right_whether_or_not_the_method_takes_batches(method):
    env, (achieved, desired) = BitFlip(20), np.random.default_rng(0).random((2, 20, 20), np.float32)
    env.compute_reward = method
    rewards = GoalEnv(DummyVecEnv([lambda: env])).rewards(
        achieved, desired, [(np.arange(20), {"scale": np.arange(20)})]
    )
    assert rewards == pytest.approx(-np.abs(achieved - desired).sum(axis=1) * np.arange(20))


@pytest.mark.parametrize(
    ("method", "error", "message"),
    [
        (lambda a, g, info: info["fuel"], UsageError, "asked for the key 'fuel'.* hold cost"),
        (lambda a, g, info: a - g, UsageError, "return one number"),
        (lambda a, g, info: np.nan, NonFiniteError, "compute_reward gave nan"),
    ],
)
def test_a_faulty_compute_reward_is_named(method, error, message):
    env = Tagged(1)
    env.compute_reward = method
    with pytest.raises(error, match=message):
        sample(filled(env=env), 10)
