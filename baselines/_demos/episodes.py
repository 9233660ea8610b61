"""From the lists and arrays that people keep of one episode to columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from baselines._demos.demonstrations import Demonstrations, arrays_in, rows_of
from baselines._errors import UsageError


def length_of(sequence: Any) -> int:
    is_sequence = isinstance(sequence, list | tuple) or (isinstance(sequence, np.ndarray) and sequence.ndim > 0)
    return len(sequence) if is_sequence else 0


def as_columns(steps: Any, name: str) -> Any:
    """An array with a row for each step, or nested dicts of those where the steps are dicts or mixed tuples."""
    try:
        return _columns(steps)
    except (ValueError, TypeError, LookupError) as error:
        raise UsageError(
            f"{name} is not a list of steps that are all numbers of one shape ({error}). Store the env's own values."
        ) from error


def _columns(steps: Any) -> Any:
    if isinstance(steps, Mapping):
        return {str(key): _columns(part) for key, part in steps.items()}
    if isinstance(steps, np.ndarray) and not steps.dtype.hasobject:
        array = steps
    elif len(steps) and isinstance(steps[0], Mapping):
        return {str(key): _columns([step[key] for step in steps]) for key in steps[0]}
    elif len(steps) and isinstance(steps[0], tuple) and not all(map(np.isscalar, steps[0])):
        return {str(index): _columns(part) for index, part in enumerate(zip(*steps, strict=True))}
    else:
        array = np.array(steps.tolist() if isinstance(steps, np.ndarray) else steps)
    if array.ndim == 0 or array.dtype.kind not in "biuf":
        raise ValueError(f"it holds {array.dtype} of shape {array.shape}")
    return array


def recorded_episode(
    name: str, observations: Any, actions: Any, rewards: Any = None, infos: Any = None, is_terminal: bool | None = None
) -> Demonstrations:
    """One episode. `observations` are those before each action, and perhaps the one after the last."""
    observations, actions = as_columns(observations, f"obs of {name}"), as_columns(actions, f"acs of {name}")
    steps, counts = length_of(actions), {len(array) for array in arrays_in(observations)}
    if not steps or counts not in ({steps}, {steps + 1}):
        raise UsageError(
            f"{name} has {max(counts, default=0)} observations and {steps} actions. Give at least one action, the "
            "observation before each one, and perhaps the one after the last."
        )
    if infos is not None and (length_of(infos) != steps or not all(isinstance(info, Mapping) for info in infos)):
        raise UsageError(f"{name} has {steps} actions, but not as many info dicts. Give one for each, or no info.")
    rewards = None if rewards is None else np.ravel(as_columns(rewards, f"rews of {name}"))
    return Demonstrations(
        source=name,
        observations=rows_of(observations, slice(steps)),
        actions=actions,
        lengths=np.array([steps]),
        next_observations=rows_of(observations, slice(1, None)) if counts == {steps + 1} else None,
        rewards=rewards,
        returns=None if rewards is None else rewards.sum(dtype=np.float64, keepdims=True),
        terminals=None if is_terminal is None else (np.arange(steps) == steps - 1) & is_terminal,
        infos=None if infos is None else np.fromiter(infos, object),
    )
