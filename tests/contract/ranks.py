"""Trains each named algorithm on two ranks: once unbroken, and once stopped by rank 1 alone and resumed."""

import gc
import importlib
import sys

import numpy as np
from mpi4py import MPI

from tests.contract.subjects import STEPS, learn, subject
from tests.shortcuts import trace_without_stacks
from tests.support import flat_weights


def train(alg, name, **options):
    env = subject(alg).env_for_ranks()
    model = learn(alg, f"{alg}-{name}", env, **options)
    return np.concatenate([flat_weights(model), subject(alg).statistics(model, env)])


if __name__ == "__main__":
    importlib.import_module("baselines._tensor.backend")
    trace_without_stacks()
    gc.set_threshold(20_000)
    for alg in sys.argv[1:]:
        np.savez(
            f"{alg}-{MPI.COMM_WORLD.rank}",
            unbroken=train(alg, "unbroken"),
            stopped=train(alg, "broken", callbacks=[lambda status: status.rank == 1 and status.steps >= STEPS // 2]),
            resumed=train(alg, "broken", resume=True),
        )
