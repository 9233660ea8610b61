"""Envs for the kit's tests. Worker processes import this, and so it does without TensorFlow."""

import functools

import gymnasium
import numpy as np
from gymnasium import spaces

from tests.envs import Counter

PAIR = spaces.Tuple([spaces.Discrete(2), spaces.Box(10, 20, (1,))])
NESTED = spaces.Dict(
    arm=spaces.Tuple([spaces.Box(-2, 0, (2, 1), np.float64), spaces.Discrete(3, start=-1), spaces.Box(5, 6, ())]),
    keys=spaces.Dict(held=spaces.MultiBinary(2), dials=spaces.MultiDiscrete([2, 3], np.int16, start=[4, 0])),
)


class Shot(gymnasium.Env):
    """Pays for the right weapon at the right range, and nothing for either alone."""

    observation_space, action_space = spaces.Box(-1, 1, (2,)), PAIR

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = self.np_random.choice(np.float32([-1, 1]), 2)
        return self.shown, {}

    def step(self, action):
        weapon, (distance,) = action
        is_hit = weapon == (self.shown[0] > 0) and abs(distance - (15 + 3 * self.shown[1])) < 2
        return self.shown, float(is_hit), True, False, {}


class Drift(Counter):
    """All its actions so far move a state that only a replay of them can bring back. It then spoils its action."""

    def __init__(self):
        super().__init__(length=23, action_space=NESTED)

    def reset(self, **options):
        self.position = functools.partial(float, 0)
        return super().reset(**options)

    def step(self, action):
        self.position = functools.partial(float, self.position() + spaces.flatten(NESTED, action).sum() / 99)
        result = super().step(action)
        self.actions.clear()
        action["arm"][0][:] = 0
        return result

    def observe(self):
        return np.float32([self.position()])


class Secret(gymnasium.Env):
    """Pays the number `secret`, whatever the action."""

    observation_space = spaces.Dict(arm=spaces.Box(-1, 1, (2, 2)), gear=spaces.Discrete(3), secret=spaces.Box(-1, 1))
    action_space = spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        arm, secret = self.np_random.uniform(-1, 1, (2, 2)), self.np_random.uniform(-1, 1, 1)
        self.shown = {"arm": np.float32(arm), "gear": self.np_random.integers(3), "secret": np.float32(secret)}
        return self.shown, {}

    def step(self, action):
        return self.shown, float(self.shown["secret"][0]), True, False, {}


gymnasium.register("Secret-v0", Secret)
