"""gSDE on two ranks, each of which fits the noise to observations of its own."""

import numpy as np
from gymnasium import spaces

from baselines import ppo2
from tests.envs import Noise
from tests.support import TINY, flat_weights

if __name__ == "__main__":
    from mpi4py import MPI

    rank = MPI.COMM_WORLD.rank
    env = Noise(spaces.Box(-1, 1, (3,)), spaces.Box(-1, 1, (2,)))
    model = ppo2.learn(env=env, total_timesteps=128, seed=0, use_sde=True, log_path="run", **TINY)
    np.save(f"weights-{rank}", flat_weights(model))
