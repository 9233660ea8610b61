"""Small goal envs. `tests.her.envs:<Name>-v0` names them on the command line."""

import gymnasium
import numpy as np
from gymnasium import spaces


def goal_space(size, goal_size=None):
    observation, goal = (spaces.Box(-np.inf, np.inf, (width,)) for width in (size, goal_size or size))
    return spaces.Dict(observation=observation, achieved_goal=goal, desired_goal=goal)


class BitFlip(gymnasium.Env):
    """Flips the bit whose action is highest, until the bits equal the goal or there have been `bits` steps."""

    def __init__(self, bits=15):
        self.bits = self.max_episode_steps = bits
        self.observation_space, self.action_space = goal_space(bits), spaces.Box(-1, 1, (bits,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count, self.state = 0, self.np_random.integers(2, size=self.bits)
        self.goal = self.state
        while np.array_equal(self.goal, self.state):
            self.goal = self.np_random.integers(2, size=self.bits)
        return self.observe(), {}

    def step(self, action):
        self.state[np.argmax(action)] ^= 1
        self.count += 1
        is_success = bool(self.compute_terminated(self.state, self.goal, {}))
        return self.observe(), is_success - 1.0, is_success, self.count == self.bits, {"is_success": is_success}

    def observe(self):
        state = np.float32(self.state)
        return {"observation": state, "achieved_goal": state.copy(), "desired_goal": np.float32(self.goal)}

    def compute_reward(self, achieved_goal, desired_goal, info):
        return self.compute_terminated(achieved_goal, desired_goal, info) - 1.0

    def compute_terminated(self, achieved_goal, desired_goal, info):
        return (achieved_goal == desired_goal).all(axis=-1)


class DiscreteBitFlip(BitFlip):
    def __init__(self, bits=15):
        super().__init__(bits)
        self.action_space = spaces.Discrete(bits)

    def step(self, action):
        return super().step(np.arange(self.bits) == action)


class Point(gymnasium.Env):
    """A point in a square that should come near the goal. It pays the negative distance if `is_dense`."""

    observation_space = goal_space(2)

    def __init__(self, is_dense=False, action_space=None):
        self.is_dense, self.action_space, self.actions = is_dense, action_space or spaces.Box(-1, 1, (2,)), []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.goal = np.float32(self.np_random.uniform(-1, 1, (2, 2)))
        return self.observe(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.actions.append(action)
        self.place = np.clip(self.place + 0.3 * action, -1, 1)
        info = {"is_success": np.linalg.norm(self.place - self.goal) < 0.3}
        return self.observe(), float(self.compute_reward(self.place, self.goal, info)), False, False, info

    def observe(self):
        return {"observation": self.place.copy(), "achieved_goal": self.place.copy(), "desired_goal": self.goal.copy()}

    def compute_reward(self, achieved_goal, desired_goal, info):
        distance = np.linalg.norm(achieved_goal - desired_goal, axis=-1)
        return -distance if self.is_dense else -1.0 * (distance >= 0.3)


class Tagged(gymnasium.Env):
    """Achieves (name, episode, step), so that a goal shows where it came from. It pursues (-1, -1, -1)."""

    observation_space, action_space, max_episode_steps = goal_space(3), spaces.Box(-1, 1, (1,)), 50

    def __init__(self, length, name=0, terminated=True, truncated=False, is_success=False):
        self.length, self.name, self.flags, self.is_success = length, name, (terminated, truncated), is_success
        self.episode = -1

    def reset(self, *, seed=None, options=None):
        self.episode, self.count = self.episode + 1, 0
        return self.observe(), {}

    def step(self, action):
        self.count += 1
        flags = self.flags if self.count == self.length else (False, False)
        return self.observe(), -1.0, *flags, {"is_success": self.is_success, "count": self.count}

    def observe(self):
        tag = np.float32([self.name, self.episode, self.count])
        return {"observation": tag, "achieved_goal": tag.copy(), "desired_goal": np.full(3, -1, np.float32)}

    def compute_reward(self, achieved_goal, desired_goal, info):
        return (achieved_goal == desired_goal).all(axis=-1) - 1.0


class Crashing(Tagged):
    """Every tenth step has the key crash, and every third is on ice."""

    def step(self, action):
        *rest, info = super().step(action)
        info |= {"ground": "ice" if self.count % 3 == 0 else "road", "wheel": {"wear": self.count / 64}}
        return *rest, info | ({"crash": 0} if self.count % 10 == 0 else {})

    def compute_reward(self, achieved_goal, desired_goal, info):
        return -100 * ("crash" in info) - 10 * (info["ground"] == "ice") - info["wheel"]["wear"]

    def compute_terminated(self, achieved_goal, desired_goal, info):
        return "crash" in info and info["ground"] == "ice"


class AsGoalEnv(gymnasium.ObservationWrapper):
    """Any env that always pays 1, with its observation as both goals."""

    def __init__(self, env):
        super().__init__(env)
        self.observation_space, self.max_episode_steps = goal_space(*env.observation_space.shape), env.length

    def observation(self, observation):
        return dict.fromkeys(self.observation_space, observation)

    def compute_reward(self, achieved_goal, desired_goal, info):
        return np.ones(achieved_goal.shape[:-1])


gymnasium.register("BitFlip-v0", BitFlip)
gymnasium.register("DiscreteBitFlip-v0", DiscreteBitFlip)
gymnasium.register("Point-v0", Point, max_episode_steps=12)
