"""The learning tests of OpenAI Baselines, with its budgets and thresholds. Each takes an algorithm's `learn`,
and leaves its presets off.

Scores come from `model.step`, so they include exploration. To save minutes, a run ends within its budget once it is
well clear of the threshold, which is then checked on new episodes.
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
PLAIN = {"preset": False, "seed": 0}


def play(model, make_env, steps, copies=50, seed=1):
    """Rewards and dones, [time, env]. Many envs at once are quicker than one for as many steps."""
    env = DummyVecEnv([make_env] * copies)
    obs, state, dones, rows = env.reset(seed=seed), None, None, []
    for _ in range(steps):
        actions, _, state, _ = model.step(obs, S=state, M=dones)
        if isinstance(env.action_space, spaces.Box):
            actions = np.clip(actions, env.action_space.low, env.action_space.high)
        obs, rewards, dones, _ = env.step(actions)
        rows.append((rewards, dones))
    return map(np.array, zip(*rows, strict=True))


def until(is_clear, every=1000):
    """Options that end a run when `is_clear(model, seed)`. No trial shares an env's seed with the last check."""
    last_trial = 0

    def callback(status):
        nonlocal last_trial
        if status.steps < last_trial + every:
            return False
        last_trial = status.steps
        return is_clear(status.model, seed=status.steps)

    return RunOptions(callbacks=[callback])


def check_identity(learn, kind, **keywords):
    def make_env():
        return Identity(IDENTITY_SPACES[kind])

    def score(model, steps, **how):
        rewards, _ = play(model, make_env, steps, **how)
        return rewards.mean()

    threshold, clear = (-0.1, -0.07) if kind == "continuous" else (0.9, 0.94)
    options = until(lambda model, seed: score(model, 10, seed=seed) > clear)
    model = learn(network="mlp", env=make_env(), total_timesteps=30_000, gamma=0.9, options=options, **PLAIN | keywords)
    assert score(model, 200) > threshold


def check_fixed_sequence(learn, **keywords):
    options = RunOptions(target_return=0.75 * len(FixedSequence.sequence))
    model = learn(network="lstm", env=FixedSequence(), total_timesteps=50_000, options=options, **PLAIN | keywords)
    rewards, _ = play(model, FixedSequence, steps=200)
    assert rewards.mean() > 0.7


def check_cartpole(learn, total_timesteps=30_000, **keywords):
    def make_env():
        return gymnasium.make("CartPole-v1", max_episode_steps=200)  # which is CartPole-v0

    def score(model, **how):
        _, dones = play(model, make_env, steps=200, **how)
        return (dones.argmax(axis=0) + 1).mean()

    keywords["options"] = until(lambda model, seed: score(model, copies=10, seed=seed) > 150, every=2000)
    model = learn(network="mlp", env=make_env(), total_timesteps=total_timesteps, gamma=1.0, **PLAIN | keywords)
    assert score(model, copies=100) > 100
