"""An env whose infos have known means."""

import gymnasium
import numpy as np

from tests.envs import Counter


class Reporting(Counter):
    """Episodes of four steps, of which every fourth succeeds. It pays its `level` a step.

    `cost` comes with each step and is 1, 2, 3, 4; `bump` with the odd steps, 10 and 30; `score` with the last, and is
    the episode's number from 1. All three are multiplied by `scale`. `clock` counts all steps.
    """

    def __init__(self, scale=1.0, action_space=None, **unused):
        super().__init__(4, action_space=action_space)
        self.scale, self.level, self.episodes, self.clock = scale, 1, 0, 0

    def reset(self, **keywords):
        return super().reset(**keywords)[0], {"cost": 1e6}

    def step(self, action):
        obs, _, is_over, *_ = super().step(action)
        self.actions.clear()
        self.clock += 1
        info = {"cost": self.scale * self.count, "clock": self.clock, "phase": "walk", "parts": {"a": np.float32(7)}}
        if self.count % 2:
            info["bump"] = np.array([10 * self.scale * self.count])
        if is_over:
            self.episodes += 1
            info["score"] = self.scale * self.episodes
            info |= {"is_success": True} if self.episodes % 4 == 0 else {}
        return obs, float(self.level), is_over, False, info


class Remote(gymnasium.Wrapper):
    def __init__(self, env, token):
        super().__init__(env)


gymnasium.register("KnownInfos-v0", Reporting)
ENV = "tests.metrics.envs:KnownInfos-v0"
