"""An auxiliary loss beside ppo2, and pixel SAC, on two ranks."""

import numpy as np

from baselines import ppo2, sac
from tests.pixels.envs import Speckles
from tests.support import flat_weights

if __name__ == "__main__":
    from mpi4py import MPI

    small = {
        "network": "pixel_cnn",
        "channels": 4,
        "num_hidden": 8,
        "random_shift": 1,
        "total_timesteps": 32,
        "seed": 0,
    }
    models = [
        ppo2.learn(env=Speckles(), auxiliary="atc", nsteps=8, nminibatches=1, noptepochs=1, **small),
        sac.learn(env=Speckles(continuous=True), learning_starts=16, batch_size=4, **small),
    ]
    np.save(f"weights-{MPI.COMM_WORLD.rank}", np.concatenate(list(map(flat_weights, models))))
