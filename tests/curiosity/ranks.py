"""Trains with curiosity on two ranks, once unbroken and once stopped and resumed."""

import os

import numpy as np

from baselines import ppo2
from tests.shortcuts import unoptimized_graphs
from tests.support import stop_at


def train(folder, **keywords):
    small = {"num_hidden": 8, "nsteps": 8, "num_env": 1, "nminibatches": 1, "noptepochs": 2, "seed": 0}
    model = ppo2.learn(
        env="CartPole-v1", total_timesteps=48, curiosity="disagreement", log_path=folder, **small | keywords
    )
    return {name: model.get_state()[name] for name in ("weights", "curiosity")}


if __name__ == "__main__":
    from mpi4py import MPI

    os.environ["BASELINES_XLA"] = "0"
    with unoptimized_graphs():
        unbroken = train("unbroken")
        train("broken", callbacks=[stop_at(16)])
        np.testing.assert_equal(train("broken", resume=True), unbroken)
    np.testing.assert_equal(*MPI.COMM_WORLD.allgather(unbroken))
    assert unbroken["curiosity"]["input_statistics"]["count"] >= 48
    print("All checks hold.", flush=True)
