"""A chain whose only reward is out of the reach of random actions."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Chain(gymnasium.Env):
    """In each cell one of 4 actions leads on, and the others lead back to the start. The last cell pays 1.

    No mistake ends an episode, so a bonus that is the same for each step is of no help, as it is in a lock.
    """

    def __init__(self, length=16):
        self.observation_space, self.action_space = spaces.Discrete(length + 1), spaces.Discrete(4)
        self.code = np.random.default_rng(0).integers(4, size=length).tolist()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 0
        return self.cell, {}

    def step(self, action):
        self.cell = self.cell + 1 if action == self.code[self.cell] else 0
        is_at_end = self.cell == len(self.code)
        return self.cell, float(is_at_end), is_at_end, False, {}


class SteeredChain(Chain):
    """Its action is a number from 0 to 4, whose whole part is the chain's."""

    def __init__(self, length=16):
        super().__init__(length)
        self.action_space = spaces.Box(0, 4, (1,))

    def step(self, action):
        return super().step(min(int(action[0]), 3))


gymnasium.register("SparseChain-v0", Chain, max_episode_steps=64)
gymnasium.register("SteeredChain-v0", SteeredChain, max_episode_steps=64)


def noisy_walk(rng, steps, cells=8, noisy_cell=3, noise_size=4):
    """A random walk on a ring, where one cell shows fresh noise: curiosity's columns, and which steps led there."""
    moves = rng.integers(2, size=steps)
    places = np.concatenate([[0], np.cumsum(2 * moves - 1)]) % cells
    noise = (places == noisy_cell)[:, None] * rng.standard_normal((steps + 1, noise_size))
    obs = np.hstack([np.eye(cells)[places], noise], dtype=np.float32)
    return (obs[:-1], np.eye(2, dtype=np.float32)[moves], obs[1:]), places[1:] == noisy_cell
