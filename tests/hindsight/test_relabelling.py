"""What a replay with hindsight gives, against a naive twin."""

import functools

import gymnasium
import numpy as np
import pytest

from baselines import kit
from baselines.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize
from tests.hindsight.envs import EndlessTrail, JudgedTrail, Pictured, Trail, UnfinishedTrail, Unrewarded
from tests.hindsight.support import GAMMA, assert_draws, naive_chances, replay_after, rows_of, trails


@pytest.mark.parametrize(
    ("kind", "says_success", "strategy", "replay_k"),
    [
        (JudgedTrail, False, "future", 4),
        (Trail, True, "final", 1),
        (UnfinishedTrail, False, "episode", 4),
        (EndlessTrail, False, "future", 2),
        (Trail, True, "future", 0),
    ],
)
def test_goals_rewards_and_ends_in_a_ring_that_has_overwritten_parts_of_episodes(
    kind, says_success, strategy, replay_k
):
    env = trails(kind, says_success=says_success)
    replay = replay_after(env, 3 * 62, buffer_size=3 * 23, hindsight=strategy, replay_k=replay_k)
    kept = [trail.steps[-23:] for trail in env.envs]
    assert any(steps[0]["tag"][2] > 1 for steps in kept) and any(trail.count for trail in env.envs)
    assert any(step["has_fallen"] for steps in kept for step in steps)
    assert any(step["tag"] == step["goal"] for steps in kept for step in steps)
    assert_draws(rows_of(replay), naive_chances(env.envs, 23, strategy, replay_k))


class Recorded:
    def __init__(self, steps):
        self.steps, self.ends_at = steps, Trail().ends_at


def test_envs_in_workers_and_envs_that_spend_a_step_on_a_reset():
    env = SubprocVecEnv([functools.partial(UnfinishedTrail, name) for name in range(2)])
    assert_draws(rows_of(replay_after(env, 60)), naive_chances(list(map(Recorded, env.get_attr("steps"))), 30))
    env.close()
    late = gymnasium.vector.AsyncVectorEnv([functools.partial(UnfinishedTrail, x) for x in range(2)], False)
    counts = rows_of(replay_after(late, 60))
    assert_draws(counts, naive_chances([Recorded(steps[:30]) for steps in late.get_attr("steps")], 30))
    late.close()


def test_an_id_is_flattened_and_its_rewards_are_scaled(monkeypatch):
    made, begin = [], Trail.__init__
    monkeypatch.setattr(Trail, "__init__", lambda self: made.append(self) or begin(self))
    replay = replay_after("tests.hindsight.envs:Trail-v0", 40, reward_scale=8, hindsight=True)
    assert_draws(rows_of(replay), naive_chances(made[-1:], 40, scale=8))


def test_batches_are_relabelled_first_and_then_normalised():
    env = VecNormalize(trails(JudgedTrail))
    found, raw = (
        replay_after(x, 90).sample(np.random.default_rng(0), (500,), GAMMA) for x in (env, trails(JudgedTrail))
    )
    for side in ("obs", "next_obs"):
        parts = dict(zip(env.observation_space, np.split(getattr(raw, side), 3, axis=1), strict=True))
        np.testing.assert_allclose(getattr(found, side), np.hstack(list(env.normalize_obs(parts).values())), atol=1e-5)
    np.testing.assert_allclose(found.returns, raw.returns / np.sqrt(env.ret_rms.var), rtol=1e-5)
    assert np.array_equal(found.discounts, raw.discounts)


def test_normalising_hides_no_goal_and_inflates_no_reward_where_the_env_has_shown_neither():
    batch = replay_after(Unrewarded(3), 90, normalize=True).sample(np.random.default_rng(0), (500,), GAMMA)
    assert len(np.unique(batch.obs[:, 6:], axis=0)) == 2**3 + 1 and np.abs(batch.obs).max() < 3
    assert set(batch.returns) == {0, 10}


def test_images_stay_with_their_steps():
    env = DummyVecEnv([lambda name=name: Pictured(JudgedTrail(name)) for name in range(2)])
    replay = replay_after(env, 60, buffer_size=30)
    batch = replay.sample(np.random.default_rng(0), (2, 100), GAMMA)
    obs, next_obs = (np.concatenate([x[..., -6:], x[..., :3]], axis=-1) for x in (batch.obs, batch.next_obs))
    rows = np.hstack([x.reshape(200, -1) for x in (obs, batch.actions, batch.returns, batch.discounts, next_obs)])
    assert set(map(tuple, rows.tolist())) <= naive_chances([x.unwrapped for x in env.envs], 15).keys()
    assert (obs[..., 3:5] == obs[..., :2]).all(axis=-1).mean() > 0.7


def test_priorities_choose_the_step_whatever_its_goal():
    env = trails(JudgedTrail, 1)
    replay = replay_after(env, 20, prioritized_replay=True, prioritized_replay_alpha=1)
    replay.priorities.update(np.arange(20), np.where(np.arange(20) == 0, 1, 1e-9))
    batch = replay.transitions(replay.draw(np.random.default_rng(0), (1, 200))[0], GAMMA)
    assert (batch.obs[..., :3] == 0).all() and len(np.unique(batch.obs[0, :, 3:6], axis=0)) > 1


def test_load_replay_deals_the_episodes_and_their_infos_to_fewer_envs():
    earlier = trails(Trail)
    replay_after(earlier, 3 * 32, buffer_size=3 * 20, log_path="first")
    env = DummyVecEnv([lambda: Trail(7)])
    replay = replay_after(env, 20, buffer_size=500, load_path="first", load_replay=True)
    assert_draws(rows_of(replay), naive_chances([*earlier.envs, *env.envs], 20))
    with pytest.raises(kit.UsageError, match="its use of hindsight differ"):
        replay_after(Trail(), 20, load_path="first", load_replay=True, hindsight=None)


def test_infos_of_several_ranks_may_have_other_shapes_under_one_name():
    stores = [kit.InfoStore(kit.Table(2, {})) for _ in range(3)]
    for store, path in zip(stores, ([1, 2], [3]), strict=False):
        store._table.added = 1
        store.add([{"path": path}])
    stores[2].take_over([store.get_state() for store in stores[:2]], np.array([1, 0]), np.array([0, 0]))
    assert [info["path"].tolist() for _, info in stores[2].at(np.arange(2))] == [[[3]], [[1, 2]]]
