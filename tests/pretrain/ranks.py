"""Two ranks draw batches of their own, and take one step along the mean of their gradients."""

import numpy as np
from mpi4py import MPI

from baselines import pretrain
from baselines._mpi.communicator import ALONE
from tests.support import flat_weights

if __name__ == "__main__":
    small = {"data": "dots.npz", "method": "inverse", "hidden_size": 4, "channels": 2, "batch_size": 4, "seed": 0}
    small |= {"optimizer": "sgd", "lr": 1.0, "max_grad_norm": None, "validation_fraction": 0.3, "validation_batches": 3}
    start = pretrain.learn(total_timesteps=0, **small)
    both = pretrain.learn(total_timesteps=1, load_path=start, log_path="both", **small)
    alone = pretrain.learn(
        total_timesteps=1, load_path=start, log_path=f"alone{MPI.COMM_WORLD.rank}", comm=ALONE, **small
    )
    steps = MPI.COMM_WORLD.allgather(flat_weights(alone))
    assert np.abs(steps[0] - steps[1]).max() > 1e-3
    np.testing.assert_allclose(flat_weights(both), np.mean(steps, 0), atol=1e-6)
    pretrain.learn(
        total_timesteps=1, load_path=both, log_path=f"scored{MPI.COMM_WORLD.rank}", comm=ALONE, **small | {"lr": 0}
    )
