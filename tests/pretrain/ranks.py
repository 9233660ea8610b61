"""Two ranks draw batches of their own, and take one step along the mean of their gradients."""

import numpy as np
from mpi4py import MPI

from baselines import pretrain
from baselines._mpi.communicator import ALONE
from tests.shortcuts import unoptimized_graphs
from tests.support import flat_weights

SMALL = {"data": "dots.npz", "method": "inverse", "hidden_size": 4, "channels": 2, "batch_size": 4, "seed": 0}
SMALL |= {"optimizer": "sgd", "lr": 1.0, "max_grad_norm": None, "validation_fraction": 0.3, "validation_batches": 3}

if __name__ == "__main__":
    start, rank = pretrain.learn(total_timesteps=0, **SMALL), MPI.COMM_WORLD.rank
    with unoptimized_graphs():
        both = pretrain.learn(total_timesteps=1, load_path=start, log_path="both", **SMALL)
        alone = pretrain.learn(total_timesteps=1, load_path=start, log_path=f"alone{rank}", comm=ALONE, **SMALL)
        pretrain.learn(total_timesteps=1, load_path=both, log_path=f"scored{rank}", comm=ALONE, **SMALL | {"lr": 0})
    steps = MPI.COMM_WORLD.allgather(flat_weights(alone))
    assert np.abs(steps[0] - steps[1]).max() > 1e-3
    np.testing.assert_allclose(flat_weights(both), np.mean(steps, 0), atol=1e-6)
