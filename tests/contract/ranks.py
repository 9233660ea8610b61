"""Trains each named algorithm on two ranks: once unbroken, and once stopped by rank 1 alone and resumed."""

import sys

import numpy as np
from mpi4py import MPI

from baselines.common.cmd_util import make_vec_env
from baselines.common.vec_env import VecNormalize
from tests.contract.subjects import STEPS, learn, subject
from tests.support import flat_weights


def train(alg, name, **options):
    env = VecNormalize(make_vec_env(subject(alg).env_id, None, 1, 0, env_kwargs={"max_episode_steps": 25}))
    model = learn(alg, f"{alg}-{name}", env, **options)
    return np.concatenate([flat_weights(model), env.ob_rms.mean, env.ob_rms.var, [env.ret_rms.var]])


if __name__ == "__main__":
    for alg in sys.argv[1:]:
        np.savez(
            f"{alg}-{MPI.COMM_WORLD.rank}",
            unbroken=train(alg, "unbroken"),
            stopped=train(alg, "broken", callbacks=[lambda status: status.rank == 1 and status.steps >= STEPS // 2]),
            resumed=train(alg, "broken", resume=True),
        )
