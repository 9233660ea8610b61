from pathlib import Path

import numpy as np
import pytest

import baselines
from baselines import UsageError, a2c
from baselines.__main__ import main
from baselines._demos.reading import read_demonstrations
from baselines.common.cmd_util import make_vec_env
from baselines.common.vec_env import DummyVecEnv, VecNormalize
from tests.envs import Counter, Masked


def untrained(env, **keywords):
    return a2c.learn("mlp", env, total_timesteps=0, seed=0, num_hidden=4, **keywords)


@pytest.fixture(scope="module")
def counter_model():
    return untrained(VecNormalize(DummyVecEnv([Counter])))


@pytest.mark.parametrize(("terminated", "truncated"), [(True, False), (False, True), (True, True)])
def test_whole_raw_transitions_with_time_outs_told_from_terminals(counter_model, terminated, truncated):
    env = Counter(terminated=terminated, truncated=truncated)
    assert baselines.record(counter_model, "demo", env, episodes=2).returns.tolist() == [3, 3]
    with np.load("demo", allow_pickle=False) as file:
        arrays = {name: array.tolist() for name, array in file.items()}
    assert arrays == {
        "format_version": 1,
        "env_id": "",
        "observations": [[0], [1], [2]] * 2,
        "actions": env.actions,
        "rewards": [1] * 6,
        "next_observations": [[1], [2], [3]] * 2,
        "terminals": [False, False, terminated] * 2,
        "timeouts": [False, False, not terminated] * 2,
        "episode_ends": [False, False, True] * 2,
    }


def test_an_endless_episode_counts_as_timed_out(counter_model):
    with pytest.warns(UserWarning, match="ended after 2 steps"):
        baselines.record(counter_model, "demo", Counter(length=0), episodes=2, max_episode_steps=2)
    assert np.load("demo")["timeouts"].tolist() == [False, True] * 2


def test_a_game_with_several_lives_is_one_episode():
    model = untrained("BreakoutNoFrameskip-v4", num_env=1)
    baselines.record(model, "demo", episodes=2, random_actions=1, seed=0)
    demos = read_demonstrations("demo")
    assert len(demos.lengths) == 2 and demos.first_episodes(1).terminals.sum() == 5


def test_several_envs_are_refused(counter_model):
    with pytest.raises(UsageError, match="one env, and this has 2"):
        baselines.record(counter_model, "demo", DummyVecEnv([Counter] * 2))


def test_random_actions_heed_the_mask():
    baselines.record(untrained(Masked(), mask_actions=True), "demo", Masked(), random_actions=1, seed=0)  # it checks
    assert len(set(np.load("demo")["actions"])) > 1


def test_the_command_repeats_by_its_seed_and_stores_unscaled_rewards(capsys):
    untrained(make_vec_env("CartPole-v1", None, 1, 0, reward_scale=0.25)).save("model")
    for name, share in (("a", 0.5), ("b", 0.5), ("c", 0)):
        main(["record", "model", "--episodes=3", "--seed=1", f"--random_actions={share}", "-o", f"new/{name}.npz"])
    first, again, plain = (dict(np.load(f"new/{name}.npz")) for name in "abc")
    np.testing.assert_equal(first, again)
    assert first["actions"].tolist() != plain["actions"].tolist()
    assert set(first["rewards"]) == {1} and first["env_id"] == "CartPole-v1" and first["terminals"].sum() == 3
    assert "File:     new/a.npz" in capsys.readouterr().out

    model = Path("model").read_bytes()
    with pytest.raises(SystemExit):
        main(["record", "model", "-o", "model"])
    assert "exists and is no .npz file" in capsys.readouterr().err and Path("model").read_bytes() == model
