"""Tasks that need a memory. `tests.r2d2.envs:DelayedCue-v0` names one on the command line."""

import gymnasium
import numpy as np
from gymnasium import spaces


class DelayedCue(gymnasium.Env):
    """Shows a cue of -1 or 1 once, and `delay` steps later pays 1 for the action that it stood for. Chance gives 0.5.

    An observation is the cue or 0, whether this is the step of the choice, and noise. Earlier actions have no effect.
    """

    observation_space, action_space = spaces.Box(-1, 1, (3,)), spaces.Discrete(2)

    def __init__(self, delay=20):
        self.delay = delay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count, self.answer = 0, int(self.np_random.integers(2))
        return self.observe(2 * self.answer - 1), {}

    def step(self, action):
        is_choice = self.count == self.delay
        self.count += 1
        return self.observe(0), float(is_choice and action == self.answer), is_choice, False, {}

    def observe(self, cue):
        return np.array([cue, self.count == self.delay, 2 * self.np_random.random() - 1], np.float32)


gymnasium.register("DelayedCue-v0", DelayedCue)


class HiddenArm(gymnasium.Env):
    """Ten pulls of two arms, of which one pays `prize`. Only the rewards tell which, so the best mean is 9.5."""

    ID = "HiddenArm-v0"
    observation_space, action_space = spaces.Box(-1, 1, (1,)), spaces.Discrete(2)

    def __init__(self, prize=1.0):
        self.prize = prize

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count, self.arm = 0, int(self.np_random.integers(2))
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.count += 1
        return np.zeros(1, np.float32), self.prize * float(action == self.arm), self.count == 10, False, {}


gymnasium.register(HiddenArm.ID, HiddenArm)
