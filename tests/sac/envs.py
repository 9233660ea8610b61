import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.classic_control import PendulumEnv
from gymnasium.wrappers import TransformObservation

FACTORS = np.float32([1, 1, 1000])


def stretched_pendulum(**keywords):
    """Its angular velocity is in units a thousand times as small."""
    env = PendulumEnv(**keywords)
    high = env.observation_space.high * FACTORS
    return TransformObservation(env, lambda obs: obs * FACTORS, spaces.Box(-high, high))


gymnasium.register("StretchedPendulum-v0", stretched_pendulum, max_episode_steps=200)
