"""A task whose only reward is out of the reach of random actions."""

import gymnasium
import numpy as np
from gymnasium import spaces


class CombinationLock(gymnasium.Env):
    """Pays 1 for `length` right actions in a row, and nothing else. It shows how many have been right so far.

    A wrong one ends the episode where it began. With 4 actions, one random episode in 4 ** length succeeds.
    """

    def __init__(self, length=16):
        self.observation_space, self.action_space = spaces.Discrete(length + 1), spaces.Discrete(4)
        self.code = np.random.default_rng(0).integers(4, size=length).tolist()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.right = 0
        return self.right, {}

    def step(self, action):
        self.right = self.right + 1 if action == self.code[self.right] else 0
        is_open = self.right == len(self.code)
        return self.right, float(is_open), is_open or self.right == 0, False, {}


gymnasium.register("CombinationLock-v0", CombinationLock)
