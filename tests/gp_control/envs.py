"""A point mass, and costs to name on the command line."""

import gymnasium
import numpy as np
from gymnasium import spaces

from baselines.kit import tf


class PointMass(gymnasium.Env):
    """Shows its position and velocity, times `unit`. It starts at rest between -1 and 1, and pays nothing."""

    observation_space, action_space = spaces.Box(-np.inf, np.inf, (2,)), spaces.Box(-2, 2, (1,))

    def __init__(self, unit=1.0):
        self.unit = unit

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = np.array([self.np_random.uniform(-1, 1), 0])
        return np.float32(self.unit * self.state), {}

    def step(self, action):
        velocity = self.state[1] + 0.1 * action[0]
        self.state = np.array([self.state[0] + 0.1 * velocity, velocity])
        return np.float32(self.unit * self.state), 0.0, False, False, {}


gymnasium.register("PointMass-v0", PointMass, max_episode_steps=50)


def near_a_half(obs):
    return -tf.exp(-tf.reduce_sum(tf.square(obs - [0.5, 0]), axis=1))


def miss(model, position, unit=1.0):
    """The farthest from `position` that one of ten episodes ends."""
    envs = [PointMass(unit) for _ in range(10)]
    obs = [env.reset(seed=1000 + index)[0] for index, env in enumerate(envs)]
    for _ in range(50):
        obs = [env.step(action)[0] for env, action in zip(envs, model.predict(np.array(obs))[0], strict=True)]
    return max(abs(float(env.state[0]) - position) for env in envs)
