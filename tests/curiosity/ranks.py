"""Trains with curiosity on two ranks, and again from a checkpoint."""

import functools
import shutil

import numpy as np

from baselines import ppo2
from tests.shortcuts import unoptimized_graphs

if __name__ == "__main__":
    from mpi4py import MPI

    small = {"num_hidden": 8, "nsteps": 8, "num_env": 1, "nminibatches": 1, "noptepochs": 2, "seed": 0}
    train = functools.partial(ppo2.learn, env="CartPole-v1", total_timesteps=48, curiosity="icm", **small)

    def keep_a_copy(status):
        if status.steps == 48 and MPI.COMM_WORLD.rank == 0:
            shutil.copytree("unbroken", "broken")

    steps = []
    with unoptimized_graphs():
        unbroken = train(log_path="unbroken", checkpoint_interval=32, callbacks=[keep_a_copy]).get_state()
        resumed = train(log_path="broken", resume=True, callbacks=[lambda status: steps.append(status.steps)])
    assert steps == [48]
    np.testing.assert_equal(resumed.get_state(), unbroken)
    np.testing.assert_equal(*MPI.COMM_WORLD.allgather([unbroken["weights"], unbroken["curiosity"]]))
    assert unbroken["curiosity"]["input_statistics"]["count"] >= 48
    print("All checks hold.", flush=True)
