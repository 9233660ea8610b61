"""Trains with the demonstrations in expert.npz on two ranks, and resumes a copy of that run."""

import os

import numpy as np

from baselines import deepq
from tests.envs import Counter
from tests.shortcuts import unoptimized_graphs
from tests.support import copied_after, has_resumed_exactly

SMALL = {"num_hidden": 4, "hiddens": [], "batch_size": 8, "learning_starts": 8, "train_freq": 2, "preset": False}


def train(folder, **keywords):
    own = {"expert_path": "expert.npz", "prioritized_replay": True, "n_step": 2, "normalize": True, "seed": 0}
    return deepq.learn(env=Counter(), total_timesteps=40, log_path=folder, **SMALL | own | keywords).get_state()


if __name__ == "__main__":
    from mpi4py import MPI

    os.environ["BASELINES_XLA"] = "0"
    with unoptimized_graphs():
        unbroken = train("unbroken", **copied_after(24, "broken"))
        np.testing.assert_equal(train("broken", resume=True), unbroken)
    assert has_resumed_exactly("broken")
    np.testing.assert_equal(*MPI.COMM_WORLD.allgather([unbroken["weights"], unbroken["env"]["normalizer"]]))
    assert round(float(unbroken["env"]["normalizer"]["observations"][0]["count"])) == 5 + 2 + 40  # the expert's once
    print("All checks hold.", flush=True)
