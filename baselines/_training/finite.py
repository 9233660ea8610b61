"""Finding the first NaN or infinity, and saying where it came from."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from baselines._entrance.spec import find_normalizer
from baselines._envs.spaces import leaves, readable
from baselines._errors import NonFiniteError
from baselines._mpi.launcher import is_launched, launcher_rank
from baselines.common.vec_env import VecEnv


class NonFiniteUpdateError(NonFiniteError):
    """Ranks share their losses and weights, so all of them raise this together."""


def check_step(env: VecEnv, obs: Any, rewards: Any, step: int) -> None:
    """Raise for the env that gave a non-finite value. `step` counts that env's steps, 0 being its first reset."""
    sources = [(env.observation_space, obs, rewards)]
    if normalizer := find_normalizer(env):  # it spreads one env's NaN over all of them
        sources.insert(0, (normalizer._raw_space, normalizer._raw_obs, normalizer._raw_rewards))
    for space, observations, its_rewards in sources:
        parts = (
            [] if observations is None else [("observation", part) for _, part in leaves(readable(space), observations)]
        )
        for quantity, batch in (*parts, ("reward", its_rewards)):
            rows = np.reshape(batch, (env.num_envs, -1))
            for index, column in np.argwhere(~np.isfinite(rows))[:1]:
                raise non_finite(quantity, rows[index, column], index, step)


def check_rollout(obs: np.ndarray, next_obs: np.ndarray, rewards: np.ndarray, steps_before: int) -> None:
    """`check_step` for all steps at once. `obs` and `rewards` are [time, env, ...]."""
    after_steps = {"reward": rewards}
    if obs.dtype.kind == "f":
        after_steps["observation"] = np.concatenate([obs[1:], next_obs[None]])
    faults = [
        (tuple(np.argwhere(~np.isfinite(values))[0]), quantity)
        for quantity, values in after_steps.items()
        if not np.isfinite(values).all()
    ]
    if faults:
        place, quantity = min(faults)
        raise non_finite(quantity, after_steps[quantity][place], place[1], steps_before + place[0] + 1)


def non_finite(quantity: str, value: Any, env_index: int, step: int) -> NonFiniteError:
    rank = f" on rank {launcher_rank()}" if is_launched() else ""
    return NonFiniteError(f"The {quantity} of env {env_index}{rank} is {value} at its step {step:,}. Check the env.")


def check_update(values: Mapping[str, Any], update: int, steps: int) -> None:
    """`values` are losses or weights by name."""
    for name, value in values.items():
        if not (math.isfinite(value) if isinstance(value, float) else np.isfinite(value).all()):
            raise NonFiniteUpdateError(
                f"{name} is not finite at update {update:,} (step {steps:,}). Lower the learning rate, or normalise "
                "the env."
            )
