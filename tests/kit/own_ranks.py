"""Trains an example, and the package `halved` in the working folder, on two ranks."""

import importlib
import os
import sys

import numpy as np
from mpi4py import MPI

from tests.shortcuts import unoptimized_graphs
from tests.support import ROOT, flat_weights

RUNS = {
    "halved": {"learning_starts": 32, "batch_size": 8, "train_freq": 8},
    "reinforce": {"nsteps": 16},
}

if __name__ == "__main__":
    sys.path += [os.getcwd(), str(ROOT / "examples")]
    for name, keywords in RUNS.items():
        learn = importlib.import_module(name).learn
        with unoptimized_graphs():
            model = learn(env="Pendulum-v1", total_timesteps=96, num_layers=0, log_path=f"{name}-run", **keywords)
        np.save(f"{name}-{MPI.COMM_WORLD.rank}", flat_weights(model))
