"""The learning tests of OpenAI Baselines, with its budgets and thresholds. Each takes an algorithm's `learn`.

Scores come from `model.step`, so they include exploration.
"""

import gymnasium
import numpy as np
from gymnasium import spaces

from baselines import RunOptions
from baselines.common.vec_env import DummyVecEnv
from tests.envs import FixedSequence, Identity

IDENTITY_SPACES = {
    "discrete": spaces.Discrete(10),
    "multi_discrete": spaces.MultiDiscrete([3, 3]),
    "continuous": spaces.Box(-1, 1, (1,)),
}


def play(model, make_env, steps, copies=50):
    """Rewards and dones, [time, env]. Many envs at once are quicker than one for as many steps."""
    env = DummyVecEnv([make_env] * copies)
    obs, state, dones, rows = env.reset(seed=1), None, None, []
    for _ in range(steps):
        actions, _, state, _ = model.step(obs, S=state, M=dones)
        if isinstance(env.action_space, spaces.Box):
            actions = np.clip(actions, env.action_space.low, env.action_space.high)
        obs, rewards, dones, _ = env.step(actions)
        rows.append((rewards, dones))
    return map(np.array, zip(*rows, strict=True))


def check_identity(learn, kind, **keywords):
    def make_env():
        return Identity(IDENTITY_SPACES[kind])

    model = learn(network="mlp", env=make_env(), total_timesteps=30_000, gamma=0.9, seed=0, **keywords)
    rewards, _ = play(model, make_env, steps=200)
    assert rewards.mean() > (-0.1 if kind == "continuous" else 0.9)


def check_fixed_sequence(learn, **keywords):
    # To save minutes, the run ends within its budget once it is clear of the threshold.
    options = RunOptions(target_return=0.75 * len(FixedSequence.sequence))
    model = learn(network="lstm", env=FixedSequence(), total_timesteps=50_000, seed=0, options=options, **keywords)
    rewards, _ = play(model, FixedSequence, steps=200)
    assert rewards.mean() > 0.7


def check_cartpole(learn, total_timesteps=30_000, **keywords):
    def make_env():
        return gymnasium.make("CartPole-v1", max_episode_steps=200)  # which is CartPole-v0

    model = learn(network="mlp", env=make_env(), total_timesteps=total_timesteps, gamma=1.0, seed=0, **keywords)
    _, dones = play(model, make_env, steps=200, copies=100)
    assert (dones.argmax(axis=0) + 1).mean() > 100
