"""Trains each named algorithm on two ranks. Some are also stopped by rank 1 alone, and resumed."""

import gc
import os
import sys

import numpy as np

from tests.contract.subjects import STEPS, learn, subject
from tests.shortcuts import unoptimized_graphs
from tests.support import flat_weights

RESUMED = ("ppo2", "acer", "acktr", "rnd", "gail", "deepq", "r2d2", "ddpg", "her", "cql")
"""Those whose checkpoints hold something that none before them has."""
UNDER_XLA = ("ppo2", "trpo_mpi", "td3", "c51")
"""One for each kind of loop or branch in which ranks exchange gradients."""


def train(alg, name, **options):
    env = subject(alg).env_for_ranks()
    model = learn(alg, f"{alg}-{name}", env, **options)
    return np.concatenate([flat_weights(model), subject(alg).statistics(model, env)])


if __name__ == "__main__":
    from mpi4py import MPI

    with unoptimized_graphs():
        gc.freeze()
        gc.set_threshold(20_000)
        for alg in sys.argv[1:]:
            os.environ["BASELINES_XLA"] = "" if alg in UNDER_XLA else "0"
            found = {"unbroken": train(alg, "unbroken")}
            if alg in RESUMED:
                found["stopped"] = train(alg, "broken", callbacks=[lambda s: s.rank == 1 and s.steps >= STEPS // 2])
                found["resumed"] = train(alg, "broken", resume=True)
            np.savez(f"{alg}-{MPI.COMM_WORLD.rank}", **found)
