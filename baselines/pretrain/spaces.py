"""The spaces of the env that demonstrations came from, as far as their arrays show them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from baselines import kit

_USUAL_RANGES = ((0, 1), (-1, 1), (0, 255))
_MOST_CHOICES = 65_536


def spec_of(parts: Sequence[kit.Demonstrations]) -> kit.EnvSpec:
    """That of the first. The others only widen its bounds, and are checked against it later."""
    first = parts[0]
    observations = first.observation_space or _observation_space([part.observations for part in parts])
    spec = kit.EnvSpec(observations, first.action_space or _action_space(parts))
    if not spec.images():
        raise kit.UsageError(
            f"{first.source} has no images: its observations are {observations}. An encoder needs arrays of height x "
            "width x channels. Record an env with pixels, or give grey images a channel axis."
        )
    return spec


def _observation_space(trees: Sequence[Any]) -> spaces.Space:
    first = trees[0]
    if isinstance(first, Mapping):
        others = [tree for tree in trees if isinstance(tree, Mapping)]
        parts = {key: _observation_space([tree[key] for tree in others if key in tree]) for key in first}
        is_tuple = list(parts) == [str(index) for index in range(len(parts))]
        return spaces.Tuple(parts.values()) if is_tuple else spaces.Dict(parts)
    if first.ndim != 4 or not first.size:
        return spaces.Box(-np.inf, np.inf, first.shape[1:], np.float32)
    arrays = [tree for tree in trees if isinstance(tree, np.ndarray) and tree.size]
    low, high = min(float(x.min()) for x in arrays), max(float(x.max()) for x in arrays)
    low, high = next((usual for usual in _USUAL_RANGES if usual[0] <= low and high <= usual[1]), (low, high))
    return spaces.Box(low, max(high, low + 1), first.shape[1:], np.uint8 if first.dtype == np.uint8 else np.float32)


def _action_space(parts: Sequence[kit.Demonstrations]) -> spaces.Space:
    """Box actions span the range that was used, so that their units don't matter."""
    arrays = [part.actions for part in parts if part.actions.size]
    if not arrays:
        return spaces.Discrete(1)
    arrays = [array for array in arrays if array.shape[1:] == arrays[0].shape[1:]]
    low, high = np.min([x.min(0) for x in arrays], 0), np.max([x.max(0) for x in arrays], 0)
    if low.dtype.kind == "f":
        return spaces.Box(np.atleast_1d(low).astype(np.float32), np.atleast_1d(high).astype(np.float32))
    start = np.minimum(low.astype(np.int64), 0)
    sizes = high.astype(np.int64) - start + 1
    if sizes.sum() > _MOST_CHOICES:
        raise kit.UsageError(
            f"The actions of {parts[0].source} are whole numbers up to {high.max():,}, too many to be choices. Store "
            "them as floats."
        )
    if sizes.size == 1:
        return spaces.Discrete(int(sizes.item()), start=int(start.item()))
    return spaces.MultiDiscrete(sizes, start=start)
