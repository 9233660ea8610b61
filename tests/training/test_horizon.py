"""The preset other keeps its horizon within the env's time limit."""

import json
import math
import threading
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit

import baselines
from baselines import a2c, decentralized, deepq, mappo, ppo2
from baselines._entrance.adapting import as_vec_env
from baselines._training.horizon import longest_limit
from baselines.common.vec_env import SubprocVecEnv
from tests.shortcuts import short_runs  # noqa: F401

PUSHES = np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])


class Drift(gymnasium.Env):
    """Three bodies pay for their distance from a goal, and the agent steers the first. Nothing bounds their places."""

    observation_space, action_space = spaces.Box(-np.inf, np.inf, (10,)), spaces.Discrete(5)

    def __init__(self, truncates_at=None, **attributes):
        self.truncates_at = truncates_at
        vars(self).update(attributes)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.places, self.goal = self.np_random.uniform(-1, 1, (3, 2)), self.np_random.uniform(-1, 1, 2)
        self.speeds, self.time = np.zeros((3, 2)), 0
        return self.observe(), {}

    def step(self, action):
        self.speeds = 0.75 * self.speeds + 0.5 * PUSHES[[action, *self.np_random.integers(5, size=2)]]
        self.places, self.time = self.places + 0.1 * self.speeds, self.time + 1
        distance = np.linalg.norm(self.places - self.goal, axis=1).mean()
        return self.observe(), -distance, False, self.time == self.truncates_at, {}

    def observe(self):
        own = self.places[0]
        return np.concatenate([self.speeds[0], own, self.goal - own, *(self.places[1:] - own)], dtype=np.float32)


class NotLoadedYet(Drift):
    @property
    def max_steps(self):
        return len(None)


def limited(steps):
    return lambda: TimeLimit(Drift(), steps)


def settled(learn, env, **keywords):
    learn(env=env, total_timesteps=1, log_path="run", log_format=["stdout"], **keywords)
    return json.loads(Path("run/metadata.json").read_text())["arguments"]


@pytest.mark.parametrize(
    ("env", "keywords", "gamma"),
    [
        (limited(25), {}, 0.96),
        (limited(3), {}, 0.9),
        (limited(100), {}, 0.99),
        (lambda: Drift(max_steps=50), {}, 0.98),
        (lambda: Drift(max_episode_steps=math.inf, max_steps="many"), {}, 0.99),
        (lambda: TimeLimit(Drift(max_steps=25), 1000), {}, 0.96),
        (NotLoadedYet, {}, 0.99),
        (limited(25), {"gamma": 0.999}, 0.999),
        (limited(25), {"preset": False}, 0.99),
        (limited(25), {"bootstrap_time_limits": False}, 0.99),
        ("CartPole-v1", {"env_kwargs": {"max_episode_steps": 25}}, 0.99),
    ],
)
def test_gamma_follows_a_stated_limit(env, keywords, gamma, capsys):
    assert settled(a2c.learn, env, num_env=1, **keywords)["gamma"] == gamma
    assert (f"so gamma is {gamma} instead of 0.99." in capsys.readouterr().out) == (gamma < 0.99)


def test_a_presets_own_gamma_is_lowered_too():
    assert settled(deepq.learn, limited(25))["gamma"] == 0.96


def test_games_go_by_their_cycles():
    env = {"env": "mpe2.simple_spread_v4", "env_kwargs": {"max_cycles": 20}, "num_env": 1}
    assert settled(mappo.learn, **env, nsteps=4, noptepochs=1)["gamma"] == 0.95
    assert settled(mappo.learn, **env, nsteps=4, noptepochs=1, team_reward=True)["gamma"] == 0.99
    team = decentralized.learn(**env, total_timesteps=0, agents={"agent_0": {"alg": "ppo2", "gamma": 1}, "*": "deepq"})
    assert [member.options["gamma"] for member in team.members.values()] == [1, 0.95, 0.95]


@pytest.mark.parametrize(("length", "keywords", "count"), [(25, {}, 1), (25, {"gamma": 0.99}, 0), (60, {}, 0)])
def test_a_limit_that_is_not_stated_gets_one_warning(length, keywords, count, capsys):
    a2c.learn(env=lambda: Drift(length), total_timesteps=200, num_env=1, **keywords)
    assert "".join(capsys.readouterr()).count("set gamma to") == count


def test_a_limit_that_episodes_outlast_gets_one_warning(capsys):
    a2c.learn(env=lambda: Drift(30, max_steps=3), total_timesteps=128, num_env=1)
    assert "".join(capsys.readouterr()).count("an episode lasted 30 steps") == 1


def test_the_limit_is_read_where_the_env_lives():
    def make():
        return Drift(max_episode_steps=20, max_steps=threading.Lock())

    with SubprocVecEnv([make]) as workers:
        assert longest_limit(workers) == 20
    with as_vec_env(gymnasium.vector.AsyncVectorEnv([limited(30)])) as foreign:
        assert longest_limit(foreign) == 30


def test_short_episodes_are_learned():
    """Random pushes score -29, and with a gamma of 0.99 the policy flees from the goal."""
    model = ppo2.learn(env=limited(25), total_timesteps=50_000, seed=0)
    assert baselines.evaluate(model, limited(25)(), 100, seed=1).returns.mean() > -26
