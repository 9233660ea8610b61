import functools
from unittest import mock

import gymnasium
import numpy as np
from gymnasium import spaces

from baselines import kit
from baselines.common.vec_env import DummyVecEnv


class Echo(gymnasium.Env):
    """Pays the action of three steps ago, of which the observation shows nothing."""

    observation_space = spaces.Box(0, 1, (1,))

    def __init__(self, is_box=False):
        self.action_space = spaces.Box(-1, 1, (1,)) if is_box else spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.actions = [0.0] * 3
        return np.ones(1, np.float32), {}

    def step(self, action):
        self.actions.append(float(np.sum(action)))
        return np.ones(1, np.float32), self.actions[-4], False, len(self.actions) == 53, {}


def echo_effects(learn, rollout_length, seed, is_box=False, **keywords):
    """How the predicted fourth reward changes when each of the four actions goes from 0 to 1. The truth is 1, 0, 0, 0.

    The actions are uniform while the replay fills, and the policy then hardly moves.
    """
    settings = {"network": "mlp", "num_layers": 1, "num_hidden": 16, "batch_size": 32, "lr": 0.01, "n_step": 1}
    settings |= {"learning_starts": 999, "train_freq": 1000, "gradient_steps": 1000, "gamma": 0.5, "preset": False}
    settings |= {"num_samples": 2} if is_box else {}
    env = Echo(is_box)
    agent = learn(env=env, total_timesteps=1000, seed=seed, rollout_length=rollout_length, **settings | keywords).agent
    actions = np.vstack([np.zeros(4), np.eye(4)])
    actions = np.float32(actions[..., None]) if is_box else np.int32(actions)
    logits = agent.latent.unroll(agent.embed(np.ones((5, 1), np.float32), actions[:, 0]), actions)["reward"]
    rewards = agent.latent.reward_atoms.mean(logits[:, 3]).numpy()
    return rewards[1:] - rewards[0]


class Numbered(gymnasium.Env):
    """Counts from `first` in steps of `stride`, and pays 1."""

    observation_space, action_space = spaces.Box(0, np.inf, (1,)), spaces.Discrete(2)

    def __init__(self, first=0, stride=1):
        self.number, self.stride = first, stride

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.float32([self.number]), {}

    def step(self, action):
        self.number += self.stride
        return np.float32([self.number]), 1.0, False, False, {}


def batches_of(learn, seed, envs=2, **keywords):
    """The transitions [gradient step, row] that a run of 1,000 steps learns from. `obs` is the order of insertion."""
    batches = []

    def noting(first, *_, **__):
        batches.append(first)
        return {}

    env = DummyVecEnv([functools.partial(Numbered, index, envs) for index in range(envs)])
    settings = {"network": "mlp", "num_layers": 1, "num_hidden": 2, "batch_size": 16, "n_step": 3, "gamma": 1.0}
    settings |= {"learning_starts": 100, "buffer_size": 150, "bootstrap_time_limits": True}
    with mock.patch.object(kit.Run, "compile_steps", lambda *_: noting):
        learn(env=env, total_timesteps=1000, seed=seed, **settings | keywords)
    return kit.Transitions(*map(np.concatenate, list(zip(*batches, strict=True))[:5]))
