"""Goal envs whose steps show where they came from."""

import gymnasium
import numpy as np
from gymnasium import spaces

from tests.her.envs import DiscreteBitFlip, goal_space


class Trail(gymnasium.Env):
    """Achieves (name, episode, step), and keeps its `steps`. An episode ends at its goal, by a fall or by its limit.

    A step costs the effort in its info, and 1 more unless it reaches the goal.
    """

    observation_space, action_space = spaces.Dict(sorted(goal_space(3).items())), spaces.Discrete(2)

    def __init__(self, name=0, says_success=True, limit=5):
        self.name, self.says_success, self.limit = name, says_success, limit
        self.episode, self.steps = -1, []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.episode, self.count = self.episode + 1, 0
        goal, self.fall = self.np_random.integers(1, 2 * self.limit, size=2).tolist()
        self.goal = (self.name, self.episode, goal) if self.episode % 2 == 0 else (-1, -1, -1)
        self.fall = 0 if self.fall == goal else self.fall
        return self.observe(), {}

    def step(self, action):
        self.count += 1
        tag, has_fallen = (self.name, self.episode, self.count), self.count == self.fall
        info = {"effort": int(action) / 4 + self.count / 64}
        info |= {"is_success": tag == self.goal} if self.says_success else {}
        self.steps.append({"tag": tag, "goal": self.goal, "action": int(action), "has_fallen": has_fallen, **info})
        reward = (tag == self.goal) - 1 - info["effort"]
        return self.observe(), reward, has_fallen or self.ends_at(tag, self.goal), self.count == self.limit, info

    def ends_at(self, tag, goal):
        return tag == goal

    def observe(self):
        tag = np.float32([self.name, self.episode, self.count])
        return {"observation": tag, "achieved_goal": tag.copy(), "desired_goal": np.float32(self.goal)}

    def compute_reward(self, achieved_goal, desired_goal, info):
        return (achieved_goal == desired_goal).all(axis=-1) - 1 - info["effort"]


class JudgedTrail(Trail):
    """Its methods take single goals, and give nonsense for a batch."""

    def compute_reward(self, achieved_goal, desired_goal, info):
        return np.array_equal(achieved_goal, desired_goal) - 1 - info["effort"]

    def compute_terminated(self, achieved_goal, desired_goal, info):
        return np.array_equal(achieved_goal, desired_goal)


class UnfinishedTrail(Trail):
    def compute_terminated(self, achieved_goal, desired_goal, info):
        raise NotImplementedError


class EndlessTrail(Trail):
    """Goes on at its goal."""

    def ends_at(self, tag, goal):
        return False


class Unrewarded(DiscreteBitFlip):
    """Pays 1 at its only goal, which it never reaches."""

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.goal = np.full(self.bits, 2)
        return self.observe(), {}

    def step(self, action):
        obs, reward, *rest = super().step(action)
        return obs, reward + 1, *rest

    def compute_reward(self, achieved_goal, desired_goal, info):
        return super().compute_reward(achieved_goal, desired_goal, info) + 1


class Pictured(gymnasium.ObservationWrapper):
    """A `Trail` that has its tag in the colours of an image, in place of `observation`."""

    def __init__(self, env):
        super().__init__(env)
        goals = {key: env.observation_space[key] for key in ("achieved_goal", "desired_goal")}
        self.observation_space = spaces.Dict(goals | {"view": spaces.Box(0, 255, (36, 36, 3), np.uint8)})

    def observation(self, observation):
        return {"view": np.full((36, 36, 3), observation.pop("observation"), np.uint8), **observation}


gymnasium.register("Trail-v0", Trail)
