"""compute_reward and compute_terminated get each step's own info."""

import numpy as np
import pytest

from baselines import kit
from baselines.common.vec_env import DummyVecEnv, SubprocVecEnv
from tests.her.envs import Crashing, Tagged
from tests.her.support import replay_after
from tests.her.test_replay import filled, sample


@pytest.mark.parametrize("kind", [DummyVecEnv, SubprocVecEnv])
def test_rare_keys_text_and_nested_entries_are_those_of_the_step(kind):
    env = kind([lambda: Crashing(30)] * 2)
    batch = sample(replay_after(env, 100, buffer_size=70), 500)
    env.close()
    counts = batch.o_2[:, 2]
    assert np.array_equal(batch.r, -100 * (counts % 10 == 0) - 10 * (counts % 3 == 0) - counts / 64)
    assert np.array_equal(batch.is_terminal, counts == 30) and batch.is_terminal.any()


def test_a_restored_replay_has_each_steps_own_keys_text_and_shapes():
    seen, env = {}, Tagged(1)
    env.compute_reward = lambda achieved, desired, info: seen.setdefault(int(achieved[0].item()), info) and 0
    infos = [{"path": [1, 2], "note": "a\nb"}, {"path": [3], "note": None}, {"hit": ["wall", (2.5, "m")]}]
    first, second = filled(steps=0), filled(steps=0, env=env)
    tags = np.arange(3)[:, None]
    first.add({"ag_2": tags}, [info | {"unkept": object()} for info in infos], [True] * 3)
    second.set_state(first.get_state())
    sample(second, 50)
    np.testing.assert_equal([seen[index] for index in range(3)], infos)
    seen.clear()
    for tag, info in zip(np.float32(np.tile(tags, 3)), infos, strict=True):
        kit.GoalEnv(DummyVecEnv([lambda: env])).rewards(tag[None], tag[None], kit.InfoStore.of_one(info))
    np.testing.assert_equal([seen[index] for index in range(3)], infos)
