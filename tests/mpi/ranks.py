"""Runs on two real ranks, and saves what test_mpi.py checks. One launch serves all, because each takes seconds."""

import json
import os
from pathlib import Path
from unittest import mock

import numpy as np
from mpi4py import MPI

from baselines import RunOptions, logger, ppo2
from baselines._envs.normalizer import SparseMeanStd
from baselines._tensor import xla_callback
from baselines.common import mpi_util, set_global_seeds
from baselines.common.cmd_util import make_vec_env
from baselines.common.mpi_adam import MpiAdam
from baselines.common.mpi_adam_optimizer import MpiAdamOptimizer
from baselines.common.mpi_moments import mpi_moments
from baselines.common.mpi_running_mean_std import RunningMeanStd
from baselines.common.vec_env import DummyVecEnv, VecNormalize
from baselines.kit import Communicator, tf
from tests import toy
from tests.envs import Counter
from tests.mpi.updates import updated
from tests.support import TINY, flat_weights

WORLD = MPI.COMM_WORLD
RANK = WORLD.rank


def updated_weights(xla, **keywords):
    os.environ["BASELINES_XLA"] = xla
    result = updated(slice(16 * RANK, 16 * RANK + 16), **keywords)
    del os.environ["BASELINES_XLA"]
    return result


def noting(calls, call=xla_callback.XlaCallback.__call__):
    return lambda *args: calls.append(1) or call(*args)


def seeded_run(folder):
    logger.configure(folder, ["csv"] if RANK == 0 else [])
    env = VecNormalize(make_vec_env("Pendulum-v1", None, 2, 0, env_kwargs={"max_episode_steps": 20}))
    calls = []
    with mock.patch.object(xla_callback.XlaCallback, "__call__", autospec=True, side_effect=noting(calls)):
        model = ppo2.learn(env=env, total_timesteps=512, seed=0, target_kl=0.01, lr=0.03, **TINY)
    return {"weights": flat_weights(model), "statistics": env._get_statistics(), "uses_xla": bool(calls)}


def uneven_run():
    env = Counter(length=7) if RANK == 0 else Counter(length=1000, offset=50)
    normalized = VecNormalize(DummyVecEnv([lambda: env]))
    options = RunOptions(log_path="uneven", eval_env=Counter() if RANK == 0 else None)
    toy.learn(env=normalized, total_timesteps=128, seed=0, options=options)
    return {"actions": env.actions, "statistics": normalized._get_statistics()["observations"][0]}


def adam():
    variable = tf.Variable([1.0 + RANK, 2.0])
    optimizer = MpiAdam([variable], epsilon=1.0)
    try:
        optimizer.check_synced()
        noticed = False
    except AssertionError:
        noticed = True
    optimizer.sync()
    optimizer.update([100.0 * RANK, -4.0], 0.1)
    return {"noticed": noticed, "variable": variable.numpy()}


def adam_optimizer():
    variable = tf.Variable([0.0, 0.0])
    optimizer = MpiAdamOptimizer(WORLD, grad_clip=5.0, mpi_rank_weight=1 + 2 * RANK)
    slope = [[30.0, 40.0], [1.0, 0.0]][RANK]
    gradient = tf.function(
        lambda: optimizer.compute_gradients(lambda: tf.reduce_sum(variable * slope), [variable])[0][0]
    )
    return gradient().numpy()


def statistics():
    rows = np.array([[[1.0, 10.0]], [[2.0, 20.0], [6.0, 30.0]]][RANK])
    running = RunningMeanStd(epsilon=1e-12, shape=(2,))
    running.update(rows)
    running.update(rows[: 1 - RANK])
    return {"moments": mpi_moments(rows), "running": [running.mean, running.std]}


def utilities():
    logger.configure("averaged", ["csv"], comm=WORLD)
    for value in [[1], [2, 6]][RANK]:
        logger.logkv_mean("x", value)
    set_global_seeds(0)
    if RANK == 0:
        Path("shared.txt").write_text("from the root")
    mpi_util.share_file(WORLD, "shared.txt")
    return {
        "row": logger.dumpkvs(),
        "random": np.random.rand(),
        "local": mpi_util.get_local_rank_size(WORLD),
        "sums": mpi_util.dict_gather(WORLD, {"both": 1 + RANK, f"only{RANK}": 5}, "sum", assert_all_have_data=False),
        "shared": Path("shared.txt").read_text(),
    }


def sparse_statistics():
    rms = SparseMeanStd(1e-20, (1,))
    shared = rms.get_state()
    rms.update([[8], [0], [0]] if RANK else [[0]])
    rms.merge_ranks(Communicator(WORLD), shared)
    return [rms.mean, rms.nonzero.mean]


if __name__ == "__main__":
    results = {
        "sparse": sparse_statistics(),
        "xla": updated_weights("1"),
        "graph": updated_weights("0"),
        "weighted": updated_weights("0", mpi_rank_weight=RANK),
        "seeded": [seeded_run("first"), seeded_run("second")],
        "uneven": uneven_run(),
        "adam": adam(),
        "adam_optimizer": adam_optimizer(),
        "statistics": statistics(),
        "utilities": utilities(),
    }
    Path(f"{RANK}.json").write_text(json.dumps(results, default=lambda array: array.tolist()))
