"""Train on an env of your own.

python examples/custom_env.py
PYTHONPATH=examples python -m baselines.run --env=custom_env:Corridor-v0 --num_timesteps=2e4
"""

from typing import Any

import gymnasium
import numpy as np

import baselines


class Corridor(gymnasium.Env):
    """Walk left or right to the door. Each step costs 1."""

    observation_space = gymnasium.spaces.Box(-10, 10, (1,))  # the distance to the door
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        # With all its chance from np_random, a run on this env can be repeated and resumed exactly.
        self.distance = self.np_random.choice([-5, -4, -3, 3, 4, 5])
        return np.float32([self.distance]), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.distance = np.clip(self.distance + (1 if action else -1), -10, 10)
        return np.float32([self.distance]), -1.0, bool(self.distance == 0), False, {}


gymnasium.register("Corridor-v0", Corridor, max_episode_steps=30)

if __name__ == "__main__":
    from baselines import ppo2

    model = ppo2.learn(env="Corridor-v0", total_timesteps=4096, nsteps=256, seed=0, log_path="runs/corridor")
    print("Mean return:", baselines.evaluate(model, episodes=20, seed=1).returns.mean())
