"""Checks that training is right on any number of ranks, and under any MPI.

    mpiexec -n 8 python benchmarks/many_ranks.py

It exits with an error if a check fails. More ranks than cores are fine, but slow.
"""

import argparse
import hashlib
import sys
import tempfile
from typing import Any

import numpy as np
from mpi4py import MPI
from result_files import add_output_flag, add_results

import baselines
from baselines import kit, logger, ppo2, run
from baselines.common.cmd_util import make_vec_env
from baselines.common.vec_env import VecNormalize
from baselines.ppo2.agent import Batch, Coefficients

WORLD = MPI.COMM_WORLD
ROWS_OF_RANK, ALL_ENVS, PPO_STEPS = 16, 8, 51_200


def weights_of(model: Any) -> np.ndarray:
    return np.concatenate([weight.ravel() for weight in model.get_state()["weights"].values()])


def is_same_on_all_ranks(array: np.ndarray) -> bool:
    return len(set(WORLD.allgather(hashlib.sha256(array.tobytes()).digest()))) == 1


def first_metric(model: Any) -> Any:
    return lambda *arguments: model.agent.update(*arguments)["loss/policy_loss"]


def gap_to_one_process(env: Any) -> float:
    """Three PPO steps of the ranks on their own rows, against one process on all rows: the weights' largest gap."""
    settings = {"env": env, "total_timesteps": 0, "preset": False, "seed": 0}
    together, alone = (ppo2.learn(comm=comm, **settings) for comm in (WORLD, MPI.COMM_SELF))
    alone.set_state(together.get_state())
    rng, shape = np.random.default_rng(0), (WORLD.size, ROWS_OF_RANK)
    obs, values, advantages = rng.normal(size=(*shape, 4)), rng.normal(size=shape), rng.normal(size=shape)
    # Each rank standardises its own advantages, which equals doing it for all only if they are standard already.
    advantages = (advantages - advantages.mean(1, keepdims=True)) / advantages.std(1, keepdims=True)
    columns = obs, rng.integers(2, size=shape), values + advantages, values, np.full(shape, 0.7)
    for model, rows in ((together, [x[WORLD.rank] for x in columns]), (alone, map(np.concatenate, columns))):
        batch, update = Batch(*map(np.float32, rows), None), kit.compile_function(first_metric(model), xla=False)
        for _ in range(3):
            update(batch, np.arange(len(batch.obs), dtype=np.int32)[None, None], Coefficients(1e-3, 0.2, 0.2, 0.01))
    return max(WORLD.allgather(float(np.abs(weights_of(together) - weights_of(alone)).max())))


def train_ppo2(folder: str, name: str, stop_at: int | None = None) -> Any:
    """On CartPole with the preset, whose envs the ranks share out."""
    stop = [] if stop_at is None else [lambda status: status.steps >= stop_at]
    logger.configure(f"{folder}/{name}", [])
    with VecNormalize(make_vec_env("CartPole-v1", None, max(ALL_ENVS // WORLD.size, 1), 0)) as env:
        preset = run.get_learn_function_defaults("ppo2", "classic_control") | {"nminibatches": 2}
        options = baselines.RunOptions(resume=True, callbacks=stop)
        learn = run.get_learn_function("ppo2")
        return learn(network="mlp", env=env, total_timesteps=PPO_STEPS, seed=0, options=options, **preset)


def short_run_stays_in_step(folder: str, alg: str, env: str, **keywords: Any) -> bool:
    logger.configure(f"{folder}/{alg}", [])
    model = run.get_learn_function(alg)(network="mlp", env=env, seed=0, **keywords)
    return is_same_on_all_ranks(weights_of(model))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_output_flag(parser, "many_ranks")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=".") as own_folder:
        folder = WORLD.bcast(own_folder)
        model = train_ppo2(folder, "whole")
        train_ppo2(folder, "parts", stop_at=PPO_STEPS // 2)
        resumed = train_ppo2(folder, "parts")
        gap = gap_to_one_process(model.make_env())
        score = float(baselines.evaluate(model, episodes=5, seed=0).returns.mean())
        replay = {"total_timesteps": 400, "learning_starts": 320, "num_hidden": 16}
        checks = {
            "update equals one process's": gap < 1e-5,
            "ppo2 learns": score > 200,
            "ppo2 stays in step": is_same_on_all_ranks(weights_of(model)),
            "resume is exact": all(WORLD.allgather(np.array_equal(weights_of(model), weights_of(resumed)))),
            "trpo_mpi stays in step": short_run_stays_in_step(
                folder, "trpo_mpi", "Pendulum-v1", total_timesteps=384 * WORLD.size, timesteps_per_batch=128
            ),
            "deepq stays in step": short_run_stays_in_step(folder, "deepq", "CartPole-v1", **replay),
            "sac stays in step": short_run_stays_in_step(folder, "sac", "Pendulum-v1", **replay),
        }
        WORLD.barrier()
    if WORLD.rank == 0:
        library, version = MPI.get_vendor()
        results = {"largest_gap": float(f"{gap:.2g}"), "return": score, **checks}
        add_results(args.output, {f"{WORLD.size} ranks, {library} {'.'.join(map(str, version))}": results})
        print(results)
    sys.exit(not all(checks.values()))


if __name__ == "__main__":
    main()
