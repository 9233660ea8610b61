"""The observations that the bonus is for, its size, and the two returns."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from baselines import RunOptions, UsageError, rnd
from baselines.common.misc_util import set_global_seeds
from baselines.common.vec_env import DummyVecEnv, VecEnvWrapper
from baselines.kit import EnvSpec, Rollout
from baselines.rnd import rnd as algorithm
from baselines.rnd.novelty import Distillation
from baselines.rnd.rnd import estimate_returns
from tests.a2c.updates import skip_updates
from tests.envs import Counter
from tests.rnd.subject import SMALL
from tests.shortcuts import unoptimized_graphs
from tests.support import read_rows


def learn(env, steps, **keywords):
    options = RunOptions(log_path="run", bootstrap_time_limits=False)
    return rnd.learn(network="mlp", env=env, total_timesteps=steps, seed=0, options=options, **SMALL | keywords)


def watch_returns(monkeypatch):
    """Gives a list that fills with each (rollout, bonus). The policy stays as it is."""
    seen = []
    skip_updates(monkeypatch)

    def watching(rollout, bonus, *rest):
        seen.append((rollout, bonus))
        return estimate_returns(rollout, bonus, *rest)

    monkeypatch.setattr(algorithm, "estimate_returns", watching)
    return seen


@unoptimized_graphs()
def test_the_bonus_matches_a_naive_twin_and_the_logged_returns_are_the_envs(monkeypatch):
    seen = watch_returns(monkeypatch)
    env = DummyVecEnv([lambda: Counter(3), lambda: Counter(3, terminated=False, truncated=True, offset=2.5)])
    model = learn(env, 24, nsteps=4, predictor_lr=0, int_gamma=0.9, log_interval=1)

    reached = np.array([[1, 3.5], [2, 4.5], [3, 5.5]] * 4, np.float32)  # never what a reset shows
    sums, latest = [], np.zeros(2)
    for (_, bonus), end, row in zip(seen, (8, 12), read_rows("run/progress.csv")[1:], strict=True):
        standard = ((reached[end - 4 : end] - reached[:end].mean()) / reached[:end].std()).reshape(-1, 1)
        errors = np.square(model.novelty.predictor(standard) - model.novelty.target(standard)).mean(1).reshape(4, 2)
        for step in errors:
            sums.append(latest := 0.9 * latest + step)
        np.testing.assert_allclose(bonus, errors / np.std(sums), rtol=2e-3)
        assert errors.min() > 0 and float(row["bonus_mean"]) == pytest.approx(bonus.mean())
        assert float(row["eprewmean"]) == 3


def test_only_the_envs_return_stops_at_an_episodes_end():
    unused = dict.fromkeys(("obs", "samples", "starts", "mask", "next_obs", "cut_short"))
    rollout = Rollout(
        rewards=np.float32([[1], [2], [4]]),
        dones=np.array([[False], [True], [True]]),
        values=np.float32([[[1, 10]], [[2, 20]], [[3, 30]]]),
        next_values=np.float32([[[2, 20]], [[0, 0]], [[6, 99]]]),  # a termination, then a time limit
        last_values=np.float32([[7, 40]]),
        **unused,
    )
    returns = estimate_returns(rollout, np.float32([[8], [16], [32]]), gamma=0.5, int_gamma=0.25, lam=1)
    assert returns[:, 0].T.tolist() == [[2, 2, 7], [8 + 26.5 / 4, 16 + 42 / 4, 32 + 40 / 4]]


@unoptimized_graphs()
def test_the_value_after_a_reset_comes_from_a_cleared_memory(monkeypatch):
    seen = watch_returns(monkeypatch)
    keywords = {"nsteps": 4, "nminibatches": 1, "init_rollouts": 0, "predictor_hidden": 4, "preset": False}
    rnd.learn(network="lstm", nlstm=4, env=Counter(4, offset=1), total_timesteps=4, seed=0, **keywords)
    rollout, _ = seen[0]
    np.testing.assert_allclose(rollout.last_values, rollout.values[0], atol=1e-6)


def test_training_makes_only_the_seen_observations_familiar():
    set_global_seeds(0)
    novelty = Distillation(EnvSpec(spaces.Discrete(4), spaces.Discrete(2)), 16)
    states = np.eye(4, dtype=np.float32)
    novelty.observe(states)
    before, target = novelty.errors(states), novelty.target.get_weights()
    novelty.train((states,), np.tile(np.int32([0, 1]), (200, 1)), 0.01)
    after = novelty.errors(states)
    assert after[:2].max() < 1e-3 * min(before.min(), after[2:].min())
    np.testing.assert_equal(novelty.target.get_weights(), target)


def test_pixels_are_standardised_and_clipped_whatever_the_pieces(monkeypatch):
    monkeypatch.setattr("baselines.kit.novelty.NUMBERS_AT_ONCE", 100)
    novelty = Distillation(EnvSpec(spaces.Box(0, 255, (4, 4, 1), np.uint8), spaces.Discrete(2)), 4)
    rows = np.random.default_rng(0).integers(0, 9, (20, 16), np.uint8)
    novelty.observe(rows)
    probes = np.vstack([rows, np.full((1, 16), 255, np.uint8)])
    scaled = 255 * np.clip((probes - rows.mean(0)) / rows.std(0), -5, 5)  # the CNNs divide by 255
    expected = np.square(novelty.predictor(scaled) - novelty.target(scaled)).mean(1)
    np.testing.assert_allclose(novelty.errors(probes), expected, rtol=1e-3)
    assert any(len(weight.shape) == 4 for weight in novelty.target.weights)


def test_an_env_that_hides_its_last_observation_is_refused():
    class Hiding(VecEnvWrapper):
        def step_wait(self):
            obs, rewards, dones, infos = self.venv.step_wait()
            return obs, rewards, dones, [{} for _ in infos]

    with pytest.raises(UsageError, match="bonus needs each episode's last observation"):
        learn(Hiding(DummyVecEnv([lambda: gymnasium.make("CartPole-v1", max_episode_steps=3)])), 64)
