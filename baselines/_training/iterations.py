"""What PPO1, TRPO and the algorithms built on them do alike in an iteration: its batch, callback and log keys."""

import copy
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from baselines._errors import UsageError
from baselines._training.rollout import Rollout, estimate_advantages, merge_time_and_env
from baselines._training.run import Run
from baselines.common.math_util import explained_variance

LocalsCallback: TypeAlias = Callable[[dict[str, Any], dict[str, Any]], Any]


class Batch(NamedTuple):
    """One row for each step of a rollout, env after env, so that every fifth row is every fifth step of an env."""

    inputs: Any
    samples: Any
    advantages: Any
    returns: Any


def batch_of(rollout: Rollout, gamma: float, lam: float) -> Batch:
    advantages = estimate_advantages(rollout, gamma, lam)
    columns = rollout.inputs, rollout.samples, advantages, rollout.values + advantages
    return Batch(*(merge_time_and_env(column.swapaxes(0, 1)) for column in columns))


def steps_of_each_env(run: Run, steps_of_rank: int, **counts: int | None) -> int:
    """A rank's batch, shared among its envs and rounded up. All ranks call this together.

    `counts` are the other options that decide how often the ranks exchange gradients.
    """
    nsteps = math.ceil(steps_of_rank / run.env.num_envs)
    if len(sizes := set(run.communicator.gather(nsteps * run.env.num_envs))) > 1:
        raise UsageError(
            f"The ranks would wait for each other's gradients, because their batches have {sorted(sizes)} steps. "
            "Give all the same batch size and number of envs."
        )
    if any(theirs != counts for theirs in run.communicator.gather(counts)):
        raise UsageError(f"The ranks would wait for each other's gradients. Give all the same {' and '.join(counts)}.")
    return nsteps


def call_back(callback: LocalsCallback | None, run: Run, policy: Any, module_globals: dict[str, Any]) -> None:
    """Call `callback(locals, globals)`, if there is one, before an iteration's rollout."""
    if callback is not None:
        so_far = {
            "pi": policy,
            "iters_so_far": run.update - 1,
            "timesteps_so_far": run.steps - run.steps_per_update,
            "episodes_so_far": run.episodes.count,
            "rewbuffer": copy.copy(run.episodes.returns),
        }
        callback(so_far, module_globals)


def progress_keys(run: Run, batch: Batch, episodes_before: int) -> dict[str, Any]:
    """`episodes_before` is the count of episodes at the iteration's start."""
    return {
        "ev_tdlam_before": explained_variance(batch.returns - batch.advantages, batch.returns),
        "EpLenMean": run.episodes.mean_length,
        "EpRewMean": run.episodes.mean_return,
        "EpThisIter": run.episodes.count - episodes_before,
        "EpisodesSoFar": run.episodes.count,
        "TimestepsSoFar": run.steps,
        "TimeElapsed": run.clock.elapsed,
    }
