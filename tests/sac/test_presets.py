"""What the presets of sac, tqc and td3 rely on: their pace, n_step=None, and their normaliser."""

import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import kit, sac, td3, tqc
from baselines.common.vec_env import DummyVecEnv, VecNormalize
from tests.a2c.updates import skip_steps
from tests.export.comparing import assert_exports_as_it_predicts
from tests.export.conftest import server  # noqa: F401


class Bumps(gymnasium.Env):
    """Shows ±2 in turn, a force of 300 in each tenth step, and a 0. Its episodes have ten steps."""

    observation_space, action_space = spaces.Box(-np.inf, np.inf, (3,)), spaces.Box(-1, 1, (1,))

    def __init__(self, terminates=False):
        self.terminates = terminates

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.observe(), {}

    def observe(self):
        return np.float32([2 * (-1) ** self.time, 300 * (self.time == 5), 0])

    def step(self, action):
        self.time += 1
        is_over = self.time == 10
        return self.observe(), 1.0, is_over and self.terminates, is_over and not self.terminates, {}


def stepped(**options):
    venv = VecNormalize(DummyVecEnv([Bumps]), epsilon=1e-20, gamma=1, **options)
    venv.reset()
    return venv, [venv.step(np.zeros((1, 1)))[1].item() for _ in range(999)]


def test_a_rare_force_is_divided_by_its_size_and_other_numbers_as_usual():
    plain, sparse = (stepped(sparse=is_on)[0].normalize_obs(np.float32([2, 300, 7])) for is_on in (False, True))
    np.testing.assert_allclose(plain, [1, 3, 0], atol=1e-6)
    np.testing.assert_allclose(sparse, [1, 0.9**0.5, 0], atol=1e-6)


def test_return_std_scales_rewards_up_as_far_as_cliprew_allows():
    usual = 1 / np.std((np.arange(999) % 10) + 1)
    assert [stepped(return_std=std)[1][-1] for std in (1, 5, 100)] == pytest.approx([usual, 5 * usual, 10])


def test_a_model_and_its_export_keep_both(server, monkeypatch):  # noqa: F811
    skip_steps(monkeypatch)
    model = sac.learn(env=Bumps(), total_timesteps=200, learning_starts=192, seed=0, log_path="run")
    loaded, rows = baselines.load("run"), np.float32([[2, 300, 0], [-2, 0, 0], [2, 150, 0]])
    assert loaded.spec.normalizer.normalize_obs(rows)[0, 1] == pytest.approx(0.9**0.5, abs=0.01)
    assert loaded.spec.normalizer.return_std == 5
    np.testing.assert_array_equal(loaded.predict(rows)[0], model.predict(rows)[0])
    assert_exports_as_it_predicts(server, loaded, lambda count, seed: np.resize(rows, (count, 3)))


@pytest.mark.parametrize("learn", [sac.learn, td3.learn])
def test_many_inputs_get_larger_returns(learn):
    models = (learn(env=env, total_timesteps=0) for env in ("Walker2d-v5", "Ant-v5"))
    assert [model.spec.normalizer.return_std for model in models] == [5, 20]


@pytest.mark.parametrize("capacity", [1000, 35])
def test_the_suitable_n_step_follows_how_recent_episodes_end(capacity, monkeypatch):
    monkeypatch.setattr("baselines.kit.replay._RECENT_STEPS", 30)
    replay, row = kit.Replay(capacity, 1, kit.ObsLayout((1,), np.float32), kit.Column()), np.zeros((1, 1))
    found = [replay.suitable_n_step()]
    for terminates in (True, True, True, False, False, False, True, True):
        for time in range(10):
            ends = {"is_last": time == 9, "is_terminal": time == 9 and terminates}
            replay.add(obs=row, next_obs=row, actions=0, rewards=1, **ends)
        found.append(replay.suitable_n_step())
        assert replay.sample(np.random.default_rng(0), (99,), 1, None).returns.max() == found[-1]
    assert found == [1, 3, 3, 3, 1, 1, 1, 1, 3]


def test_the_falls_of_the_warm_up_stop_counting_once_the_policy_stays_up():
    replay, row = kit.Replay(10_000, 1, kit.ObsLayout((1,), np.float32), kit.Column()), np.zeros((1, 1))
    for length, episodes, n_step in ((10, 50, 3), (100, 5, 1)):
        for time in range(1, length * episodes + 1):
            ends = {"is_last": time % length == 0, "is_terminal": time % length == 0 and length == 10}
            replay.add(obs=row, next_obs=row, actions=0, rewards=1, **ends)
        assert replay.suitable_n_step() == n_step


@pytest.mark.parametrize("name", ["return_std", "cliprew", "clipob"])
@pytest.mark.parametrize("value", [0, -1, float("nan"), None, "5"])
def test_a_scale_that_is_no_positive_number_is_refused_by_name(name, value):
    with pytest.raises(kit.UsageError, match=name):
        VecNormalize(DummyVecEnv([Bumps]), **{name: value})


@pytest.mark.parametrize("learn", [sac.learn, td3.learn])
@pytest.mark.parametrize(("terminates", "n_step"), [(True, 3), (False, 1)])
def test_a_run_with_no_n_step_learns_from_returns_of_the_suitable_one(learn, terminates, n_step, monkeypatch):
    given = skip_steps(monkeypatch)
    small = {"total_timesteps": 40, "learning_starts": 32, "num_layers": 0, "gamma": 0.5, "seed": 0, "preset": False}
    learn(env=Bumps(terminates), n_step=None, **small)
    assert max(batches.returns.max() for batches in given) == 2 - 0.5 ** (n_step - 1)


@pytest.mark.parametrize("learn", [sac.learn, td3.learn, tqc.learn])
def test_half_a_pace_is_not_mixed_with_the_presets(learn, monkeypatch):
    skip_steps(monkeypatch)

    def pace(folder, **given):
        learn(env="Hopper-v5", total_timesteps=32, learning_starts=16, batch_size=2, log_path=folder, **given)
        arguments = json.loads(Path(folder, "metadata.json").read_text())["arguments"]
        return arguments["gradient_steps"], arguments["train_freq"]

    assert pace("a", gradient_steps=2) == (2, 1)
    if learn is sac.learn:
        assert pace("b", train_freq=4) == (1, 4) and pace("c") == (8, 32)
