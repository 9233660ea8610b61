"""An auxiliary loss beside ppo2, on two ranks."""

import numpy as np

from baselines import ppo2
from tests.pixels.envs import TINY, Speckles
from tests.shortcuts import unoptimized_graphs
from tests.support import flat_weights

if __name__ == "__main__":
    from mpi4py import MPI

    small = {"network": "pixel_cnn", "nsteps": 8, "nminibatches": 1, "noptepochs": 1, "seed": 0} | TINY
    with unoptimized_graphs():
        model = ppo2.learn(env=Speckles(), total_timesteps=32, auxiliary="atc", random_shift=1, **small)
    np.save(f"weights-{MPI.COMM_WORLD.rank}", flat_weights(model))
