"""From a rollout to the minibatches of an update, and that update's log keys."""

import math

import numpy as np

from baselines._errors import UsageError
from baselines._training.rollout import Rollout, merge_time_and_env
from baselines._training.run import Run
from baselines.ppo2._loss import Batch


def as_batch(rollout: Rollout, returns: np.ndarray) -> Batch:
    columns = (rollout.inputs, rollout.samples, returns, rollout.values, rollout.neglogps, rollout.starts)
    return Batch(*map(merge_time_and_env, (*columns, rollout.allowed, rollout.states)))


def progress_keys(run: Run, nsteps: int) -> dict[str, float]:
    return {
        "fps": run.clock.speed(run.steps),
        "eprewmean": run.episodes.mean_return,
        "eplenmean": run.episodes.mean_length,
        "misc/serial_timesteps": run.update * nsteps,
        "misc/nupdates": run.update,
        "misc/total_timesteps": run.steps,
        "misc/time_elapsed": run.clock.elapsed,
    }


def sequence_rows(nsteps: int, num_envs: int, nminibatches: int, is_recurrent: bool) -> np.ndarray:
    """The rows of each unit that is shuffled: a step, or as long a stretch of one env as the minibatches allow."""
    rows = np.arange(nsteps * num_envs)
    if not is_recurrent:
        return rows[:, None]
    length = nsteps * math.gcd(num_envs, nminibatches) // nminibatches
    return rows.reshape(nsteps, num_envs).T.reshape(-1, length)


def shuffled(sequences: np.ndarray, rng: np.random.Generator, nminibatches: int, noptepochs: int) -> np.ndarray:
    """The rows of all epochs' minibatches: [minibatch, time, sequence]."""
    epochs = sequences[[rng.permutation(len(sequences)) for _ in range(noptepochs)]]
    return epochs.reshape(noptepochs * nminibatches, -1, sequences.shape[1]).swapaxes(1, 2)


def check_minibatches(run: Run, nsteps: int, nminibatches: int, noptepochs: int) -> None:
    batch_size = run.env.num_envs * nsteps
    if batch_size % nminibatches:
        small = [n for n in range(1, math.isqrt(batch_size) + 1) if batch_size % n == 0]
        divisors = small + [batch_size // n for n in reversed(small)]
        raise UsageError(
            f"nminibatches={nminibatches} doesn't divide the batch of {batch_size} steps (nsteps={nsteps} in each "
            f"of {run.env.num_envs} envs). Try nminibatches={min(divisors, key=lambda n: abs(n - nminibatches))}."
        )
    if len(set(run.communicator.gather(nminibatches * noptepochs))) > 1:
        raise UsageError(
            "The ranks would wait for each other's gradients. Give all the same nminibatches and noptepochs."
        )
