"""Awkward spaces, and one task in two sets of units."""

import enum

import gymnasium
import numpy as np
from gymnasium import spaces

from tests.her.envs import AsGoalEnv

IMAGE = spaces.Box(0, 255, (6, 6, 3), np.uint8)
NESTED = spaces.Dict(
    a=spaces.Tuple([spaces.Discrete(3, start=5), spaces.MultiBinary([2, 2])]),
    b=spaces.Dict(image=IMAGE, matrix=spaces.Box(-1, 1, (2, 2), np.float64)),
    c=spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[1, 0], [-2, 0]]),
    d=spaces.Dict(
        [((0, 1), spaces.Discrete(2, dtype=np.int32)), (enum.Enum("Key", "NONE").NONE, spaces.Box(0, 1, (0,)))]
    ),
)
WITHOUT_IMAGES = spaces.Dict({**NESTED.spaces, "b": NESTED["b"]["matrix"]})
ACTIONS = {
    "Box": spaces.Box(np.float32([[0, -1], [2, 2]]), np.float32([[10, 3], [3, 2.5]])),
    "Discrete": spaces.Discrete(3, start=-1),
    "MultiDiscrete": NESTED["c"],
    "MultiBinary": spaces.MultiBinary([2, 3]),
}
FACTORS, SHIFTS = np.array([1e-6, 1000.0]), np.array([30e-6, -5000.0])
OFF_CENTRE = spaces.Box(np.float64([15, -4000]), np.float64([30, 0]), dtype=np.float64)


class Aim(gymnasium.Env):
    """Pays for pushing the way that the first number points. Some episodes end, and the others are cut short.

    With a `reward_unit`, observations and actions have other units too.
    """

    observation_space, length = spaces.Box(-np.inf, np.inf, (2,), np.float64), 6
    steps_of_all = 0

    def __init__(self, is_continuous, reward_unit=None):
        self.is_continuous, self.reward_unit = is_continuous, reward_unit
        bounds = OFF_CENTRE if reward_unit else spaces.Box(-1, 1, (2,), np.float64)
        self.action_space = bounds if is_continuous else spaces.Discrete(2)

    def in_units(self, state):
        return state if self.reward_unit is None else state * FACTORS + SHIFTS

    def action_for(self, push):
        if not self.is_continuous:
            return int(push[0] > 0)
        return self.action_space.low + (push + 1) / 2 * (self.action_space.high - self.action_space.low)

    def push_of(self, action):
        if not self.is_continuous:
            return action
        return 2 * (action - self.action_space.low) / (self.action_space.high - self.action_space.low) - 1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count, self.state = 0, self.np_random.uniform(-1, 1, 2)
        return self.in_units(self.state), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        Aim.steps_of_all += 1
        reward = float(np.sum(self.push_of(action)) * self.state[0]) * (self.reward_unit or 1)
        self.count, self.state = self.count + 1, self.np_random.uniform(-1, 1, 2)
        return self.in_units(self.state), reward, bool(self.state[1] > 0.8), self.count == self.length, {}


class Goals(AsGoalEnv):
    def __init__(self, env):
        super().__init__(env)
        self.observation_space = spaces.Dict(dict.fromkeys(self.observation_space, env.observation_space))

    def compute_reward(self, achieved_goal, desired_goal, info):
        return -np.any(achieved_goal != desired_goal, axis=-1).astype(float) * (self.env.reward_unit or 1)


gymnasium.register("Aim-v0", Aim)
gymnasium.register("AimAtGoals-v0", lambda **keywords: Goals(Aim(**keywords)))
