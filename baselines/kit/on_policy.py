"""What the on-policy algorithms do alike between a rollout and its gradient steps."""

import copy
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from baselines._errors import UsageError
from baselines._tensor.backend import tf
from baselines.common.math_util import explained_variance
from baselines.kit.rollouts import Rollout, estimate_advantages, merge_time_and_env
from baselines.kit.run import Run

LocalsCallback: TypeAlias = Callable[[dict[str, Any], dict[str, Any]], Any]

_REWARD_DRIFT = 1e-3  # a normaliser's scale moves a constant reward by less than this in a step
_RETURN_SPREAD = 0.02


class AdvantageBatch(NamedTuple):
    """One row for each step of a rollout, env after env, so that every fifth row is every fifth step of an env."""

    obs: Any
    samples: Any
    advantages: Any
    returns: Any

    @classmethod
    def of(cls, rollout: Rollout, gamma: float, lam: float) -> "AdvantageBatch":
        advantages = estimate_advantages(rollout, gamma, lam)
        columns = rollout.obs, rollout.samples, advantages, rollout.values + advantages
        return cls(*(merge_time_and_env(column.swapaxes(0, 1)) for column in columns))

    def take(self, rows: tf.Tensor) -> "AdvantageBatch":
        return AdvantageBatch(*(tf.gather(column, rows) for column in self))

    def explained_variance(self) -> float:
        """How much of the returns' variance the rollout's values predicted."""
        return explained_variance(self.returns - self.advantages, self.returns)


def shuffled_minibatches(rng: np.random.Generator, rows: int, size: int, epochs: int) -> np.ndarray:
    """Indices [minibatch, row]. Each epoch drops the rows that fill no minibatch, but has at least one."""
    size = min(size, rows)
    orders = np.array([rng.permutation(rows) for _ in range(epochs)], np.int32)
    return orders[:, : rows - rows % size].reshape(-1, size)


def steps_of_each_env(run: Run, steps_of_rank: int) -> int:
    """A rank's batch, shared among its envs and rounded up. All ranks call it together."""
    nsteps = math.ceil(steps_of_rank / run.env.num_envs)
    if len(sizes := set(run.communicator.gather(nsteps * run.env.num_envs))) > 1:
        raise UsageError(
            f"The ranks would wait for each other's gradients, because their batches have {sorted(sizes)} steps. "
            "Give all the same batch size and number of envs."
        )
    return nsteps


def iterations(
    run: Run, steps: int, callback: LocalsCallback | None, module_globals: dict[str, Any], **options: Any
) -> Iterator[int]:
    """`run.updates` with the log keys of PPO1 and TRPO, and `callback(locals, globals)` before each."""

    def progress(run: Run) -> dict[str, Any]:
        return {
            "EpLenMean": run.episodes.mean_length,
            "EpRewMean": run.episodes.mean_return,
            "EpThisIter": run.episodes.count - episodes_before,
            "EpisodesSoFar": run.episodes.count,
            "TimestepsSoFar": run.steps,
            "TimeElapsed": run.clock.elapsed,
        }

    for number in run.updates(steps, progress=progress, **options):
        episodes_before = run.episodes.count
        if callback is not None:
            so_far = {
                "pi": run.model,
                "iters_so_far": number - 1,
                "timesteps_so_far": run.steps - run.steps_per_update,
                "episodes_so_far": episodes_before,
                "rewbuffer": copy.copy(run.episodes.returns),
            }
            callback(so_far, module_globals)
        yield number


def rests(run: Run, rollout: Rollout, returns: np.ndarray) -> bool:
    """Whether a task of survival is solved, so that the policy has to stay as it is. All ranks call it together.

    That is when every step paid the same, no episode terminated, and all states have about one value. The advantages
    are then only the value network's errors. Standardising would blow them up to full size, and the policy would
    wander until it fails again. So would a mean that follows the states, which is why the normaliser is rewound.
    """
    rewards, raw = rollout.rewards, rollout.raw_rewards
    is_flat = (
        np.count_nonzero(rollout.dones) == len(rollout.cut_short)
        and returns.std() < _RETURN_SPREAD * abs(returns.mean())
        and (raw is None or raw.min() == raw.max())
        and np.allclose(rewards[1:], rewards[:-1], rtol=_REWARD_DRIFT, atol=0)
        and np.allclose(rewards[0], rewards[0, 0], rtol=_REWARD_DRIFT, atol=0)
    )
    if is_solved := all(run.communicator.gather(bool(is_flat))):
        run.rewind_statistics(rollout.statistics)
    return is_solved
