import gymnasium
import numpy as np
from gymnasium import spaces

BOX = spaces.Box(-1, 1, (2,))
TINY = {"channels": 4, "strides": [2, 2], "features": 4, "num_layers": 0}
"""Options of pixel_cnn with which it is quickly built and traced."""


class Speckles(gymnasium.Env):
    """Random pictures in episodes of 10 steps. It pays for the action's size."""

    def __init__(self, continuous=False, shape=(14, 14, 3), in_dict=False, floats=False):
        self.image = spaces.Box(0, 1, shape) if floats else spaces.Box(0, 255, tuple(shape), np.uint8)
        self.observation_space = spaces.Dict(arm=BOX, camera=self.image) if in_dict else self.image
        self.action_space = BOX if continuous else spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observe(), {}

    def step(self, action):
        return self.observe(), float(np.sum(action)), False, False, {}

    def observe(self):
        picture = (self.np_random.random(self.image.shape) * self.image.high).astype(self.image.dtype)
        arm = self.np_random.random(2, np.float32)
        return picture if self.observation_space is self.image else {"arm": arm, "camera": picture}


gymnasium.register("Speckles-v0", Speckles, max_episode_steps=10)
