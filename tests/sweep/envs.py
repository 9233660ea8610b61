"""Real envs that can be made to hang or fail, for the seed 1 alone. The variable TROUBLE says which."""

import os
import time
from pathlib import Path

import gymnasium


class Troubled(gymnasium.Wrapper):
    steps, first_seed = 0, None

    def reset(self, *, seed=None, options=None):
        self.first_seed = seed if self.first_seed is None else self.first_seed
        return super().reset(seed=seed, options=options)

    def step(self, action):
        self.steps += 1
        if self.first_seed == 1 and self.steps == 150:
            if os.environ.get("TROUBLE") == "raise":
                raise RuntimeError("the simulator broke")
            if os.environ.get("TROUBLE") == "hang":
                Path(f"hangs-{os.getpid()}").touch()
                time.sleep(600)
        return super().step(action)


gymnasium.register("Pole-v0", lambda: Troubled(gymnasium.make("CartPole-v1")))
gymnasium.register("Swing-v0", lambda: Troubled(gymnasium.make("Pendulum-v1", max_episode_steps=30)))
