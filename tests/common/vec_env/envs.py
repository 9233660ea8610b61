"""Small envs for the tests of vector envs. Workers import this module, so it stays light."""

import copy
import os
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces


class Counter(gymnasium.Env):
    """Observes 0, 1, 2 and ends at 3, always in the same array. The reward is the count."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}
    action_space = spaces.Discrete(2)

    def __init__(self, length=3, render_mode=None, close_log=None, seconds=0.0):
        self.observation_space = spaces.Box(0, 1000, (1,))
        self.length, self.render_mode, self.close_log, self.seconds = length, render_mode, close_log, seconds
        self.obs = np.zeros(1, np.float32)
        self.steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.obs[:] = 0
        return self.obs, {}

    def step(self, action):
        if self.seconds:
            time.sleep(self.seconds)
        self.obs += 1
        self.steps += 1
        return self.obs, float(self.obs[0]), bool(self.obs[0] == self.length), False, {"steps": self.steps}

    def render(self):
        return np.full((15, 21, 3), self.steps % 256, np.uint8)

    def run(self, function, *args, **kwargs):
        return function(*args, **kwargs)

    def close(self):
        if self.close_log:
            with Path(self.close_log).open("a") as file:
                file.write(f"{os.getpid()}\n")


class Sampler(gymnasium.Env):
    """Random observations from any space. Episodes terminate and are truncated by turns."""

    def __init__(self, space, length, action_space=None):
        self.observation_space, self.length = copy.deepcopy(space), length
        self.action_space = action_space or spaces.Discrete(5)
        self.episodes = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.time, self.episodes = 0, self.episodes + 1
        return self.observation_space.sample(), {"episodes": self.episodes}

    def step(self, action):
        self.time += 1
        over, odd = self.time == self.length, self.episodes % 2 == 1
        reward = self.np_random.normal()
        return self.observation_space.sample(), reward, over and odd, over and not odd, {"action": action}


class Scripted(gymnasium.Env):
    """Gives these observations in turn, and terminates with the last."""

    action_space = spaces.Discrete(2)

    def __init__(self, space, observations):
        self.observation_space, self.observations = space, observations

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return self.observations[0], {}

    def step(self, action):
        self.time += 1
        return self.observations[self.time], 0.0, self.time == len(self.observations) - 1, False, {}


class Failing(Counter):
    def __init__(self, where, fail):
        super().__init__()
        self.where, self.fail = where, fail
        self.check("constructor")

    def check(self, place):
        if place == self.where:
            self.fail()

    def reset(self, *, seed=None, options=None):
        self.check("reset")
        return super().reset(seed=seed)

    def step(self, action):
        self.check("step")
        return super().step(action)


def assert_same(actual, expected):
    """Equal in nesting, type, dtype and value."""
    assert type(actual) is type(expected)
    if isinstance(expected, dict):
        assert list(actual) == list(expected)
        assert_same(list(actual.values()), list(expected.values()))
    elif isinstance(expected, list | tuple):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)
