"""Under `VecNormalize`, a replay keeps raw steps and gives them out at the present statistics."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from baselines import kit, run
from baselines._entrance.foreign_normalizers import with_adopted_normalizer
from baselines._storage.checkpoints import CHECKPOINT_FORMAT
from baselines._training.backlog import Backlog
from baselines.common.vec_env import DummyVecEnv, VecEnvWrapper, VecNormalize
from tests.envs import Counter, Noise
from tests.training.test_off_policy import collector_for, filled, first_actions


def counters(**options):
    return VecNormalize(DummyVecEnv([lambda: Counter(3, terminated=False, truncated=True, offset=1000)]), **options)


def test_old_steps_come_out_at_the_scale_of_new_ones():
    env = counters()
    replay = filled(env, 30)
    assert replay.table["obs"][:4, 0].tolist() == [1000, 1001, 1002, 1000]
    assert replay.table["next_obs"][:4, 0].tolist() == [1001, 1002, 1003, 1001]
    batch, mean, std = replay.transitions(np.arange(3), 0.5, n_step=2), env.ob_rms.mean, np.sqrt(env.ob_rms.var)
    np.testing.assert_allclose(batch.obs[:, 0], ([1000, 1001, 1002] - mean) / std, atol=1e-3)
    np.testing.assert_allclose(batch.next_obs[:, 0], ([1002, 1003, 1003] - mean) / std, atol=1e-3)
    np.testing.assert_allclose(batch.returns, np.array([1.5, 1.5, 1]) / np.sqrt(env.ret_rms.var), rtol=1e-5)


@pytest.mark.parametrize(
    "space",
    [
        spaces.Dict(a=spaces.Discrete(3), b=spaces.Box(50, 90, (2, 2)), c=spaces.Box(0, 255, (5, 5, 1), np.uint8)),
        spaces.Tuple([spaces.Box(0, 9, ()), spaces.MultiBinary(2), spaces.Box(0, 200, (3,), np.uint8)]),
        spaces.Box(0, 200, (3,), np.uint8),
        spaces.Box(0, 1, (5, 5, 2), bool),
        spaces.Box(1000.1, 1000.1, (1,), np.float64),
    ],
    ids=["dict", "tuple", "bytes", "grid", "constant"],
)
def test_the_newest_step_comes_out_as_the_policy_saw_it_and_so_from_a_checkpoint_of_normalised_steps(space):
    collector, replay = collector_for(VecNormalize(DummyVecEnv([lambda: Noise(space, length=99)] * 2), clipob=np.inf))
    replay.extend(collector.steps(first_actions, 20))
    slots = np.arange(40)
    expected = replay.transitions(slots, 0.9)
    np.testing.assert_allclose(expected.next_obs[-2:], collector.obs, atol=0.01)

    width = replay.table["obs"][0].size
    for side, obs in (("obs", expected.obs), ("next_obs", expected.next_obs)):
        replay.table[side][slots] = obs.reshape(40, -1)[:, -width:].reshape(replay.table[side][slots].shape)
    replay.table["rewards"][slots] = expected.returns
    replay.set_state({name: part for name, part in replay.get_state().items() if name != "is_raw"})
    for part, wanted in zip(replay.transitions(slots, 0.9)[:5], expected[:5], strict=True):
        np.testing.assert_allclose(part, wanted, atol=0.01)
    raw = collector.raw.next_obs
    collector.set_state({name: part for name, part in collector.get_state().items() if name != "raw_inputs"})
    np.testing.assert_allclose(collector.raw.next_obs, raw, atol=1e-3)


def test_what_a_wrapper_outside_the_normaliser_does_is_kept():
    class Bonus(VecEnvWrapper):
        def step_wait(self):
            obs, rewards, dones, infos = self.venv.step_wait()
            return obs, rewards + 100, dones, infos

    assert filled(Bonus(counters(ret=False)), 3).transitions(np.arange(3), 0.9).returns.tolist() == [101] * 3


def test_a_step_has_the_envs_own_rewards_under_our_normaliser_and_under_an_adopted_one():
    theirs = DummyVecEnv([lambda: gymnasium.wrappers.NormalizeObservation(Counter())])
    for env in (counters(), with_adopted_normalizer(theirs, None)):
        steps = collector_for(env)[0].steps(first_actions, 4)
        assert [step["raw_rewards"].item() for step in steps] == [1] * 4


def test_a_step_that_waits_for_a_slower_env_keeps_its_whole_info_in_a_checkpoint():
    info, before, after = {"path": [1, 2], "owner": None, "cost": np.float32(0.1)}, Backlog(2), Backlog(2)
    assert before.exchange({"infos": [info, {}]}, only_reset=np.array([False, True])) is None
    CHECKPOINT_FORMAT.write("file", before.get_state())
    after.set_state(CHECKPOINT_FORMAT.read("file"))
    found = after.exchange({"infos": [{}, {}]}, only_reset=np.array([False, False]))["infos"][0]
    assert found == info and np.asarray(found["cost"]).dtype == np.float32


@pytest.mark.parametrize("resets_late", [False, True])
def test_acer_replays_raw_steps(resets_late, monkeypatch):
    def make():
        return Counter(3, terminated=False, truncated=True, offset=1000)

    replays, add = [], kit.Replay.add
    monkeypatch.setattr(kit.Replay, "add", lambda self, **step: (replays.append(self), add(self, **step)))
    venv = (
        gymnasium.vector.VectorWrapper(gymnasium.vector.SyncVectorEnv([make])) if resets_late else DummyVecEnv([make])
    )
    run.get_learn_function("acer")(
        network="mlp", env=VecNormalize(venv), total_timesteps=8, nsteps=4, buffer_size=8, num_hidden=4
    )
    table = replays[0].table
    assert (table["obs"][:, 0] - 1000).tolist() == [0, 1, 2, 0, 1, 2, 0, 1]
    assert (table["next_obs"][:, 0] - 1000).tolist() == [1, 2, 3, 1, 2, 3, 1, 2]
    assert table["rewards"].tolist() == [1] * 8


class ShowsItsMask(gymnasium.Env):
    """Each step allows one action, as a part of the observation says. A time limit ends each fifth."""

    observation_space = spaces.Dict(action_mask=spaces.Box(0, 1, (3,)), count=spaces.Box(0, 9, (1,)))
    action_space = spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return self.observe(), {}

    def step(self, action):
        self.count += 1
        return self.observe(), 1.0, False, self.count == 5, {}

    def observe(self):
        return {"action_mask": np.eye(3, dtype=np.float32)[self.count % 3], "count": np.float32([self.count])}


def test_the_mask_at_a_time_limit_comes_from_the_raw_observation():
    collector, replay = collector_for(VecNormalize(DummyVecEnv([ShowsItsMask])), masks=True)
    replay.extend(collector.steps(lambda _: collector.mask.argmax(axis=1), 10))
    table = replay.table
    assert table["is_last"].sum() == 2 and (table["next_mask"][:10] == table["next_obs"][:10, :3]).all()
