"""Made-up inputs on which an exported policy is checked, since a model has no env to ask."""

from typing import Any

import numpy as np
from gymnasium import spaces

from baselines._envs.spaces import leaves
from baselines._export.signature import MASK, REWARD, STATE, Arrays, Signature, choice_sizes

# From near the centre, where nothing saturates, to beyond the limits at which normalisers clip.
_SCALES = (0.01, 0.3, 1, 1, 3, 20)
_WIDEST_MEANT_RANGE = 1e6  # many envs give the largest float as a bound where they have none


def probes(signature: Signature, rows: int) -> Arrays:
    """The same at each call, and drawn from no generator that anything else uses."""
    rng, space = np.random.default_rng(0), signature.raw_space
    moments = _moments(signature)
    parts = [
        _observations(rng, rows, leaf, own).astype(leaf.dtype)
        for (leaf,), own in zip(leaves(space), moments, strict=True)
    ]
    inputs = {port.name: part for port, part in zip(signature.inputs, parts, strict=False)}
    if signature.state_width:
        inputs[STATE] = rng.uniform(-1, 1, (rows, signature.state_width)).astype(np.float32)
        inputs[STATE][3::4] = 0
    if signature.takes_reward:  # of all sizes, since their unit is the env's
        inputs[REWARD] = (rng.standard_normal(rows) * 10.0 ** rng.integers(-6, 4, rows)).astype(np.float32)
    if signature.spec.masks_actions:
        draws = [rng.random((rows, size)) for size in choice_sizes(signature.spec.action_space)]
        inputs[MASK] = np.hstack([(draw > 0.5) | (draw == draw.max(axis=1, keepdims=True)) for draw in draws])
    return inputs


def _moments(signature: Signature) -> list[Any]:
    """For each part, the mean and the variance that the normaliser has for it, or None."""
    parts = [leaf for (leaf,) in leaves(signature.raw_space)]
    if signature.normalizer is None:
        return [None] * len(parts)
    statistics = signature.normalizer.ob_rms
    if signature.spec.dict_space is None:
        return [rms and (rms.mean, rms.var) for _, rms in leaves(signature.raw_space, statistics)]
    edges = np.cumsum([spaces.flatdim(part) for part in parts])[:-1]
    return list(zip(np.split(statistics.mean, edges), np.split(statistics.var, edges), strict=True))


def _observations(rng: np.random.Generator, rows: int, space: Any, moments: Any) -> np.ndarray:
    shape = (rows, *space.shape)
    if isinstance(space, spaces.MultiBinary):
        return rng.integers(2, size=shape)
    if not isinstance(space, spaces.Box):
        return space.start + rng.integers(np.reshape(choice_sizes(space), space.shape), size=shape)
    low, high = space.low.astype(np.float64), space.high.astype(np.float64)
    if moments is not None:
        centre, spread = np.reshape(moments[0], space.shape), np.sqrt(moments[1]).reshape(space.shape)
    else:
        is_bounded = high / 2 - low / 2 < _WIDEST_MEANT_RANGE / 2
        spread = np.where(is_bounded, high / 4 - low / 4, 1)
        centre = np.where(is_bounded, low + 2 * spread, np.clip(0, low, high))
    scales = rng.choice(_SCALES, (rows, *[1] * len(space.shape)))
    values = np.clip(centre + spread * scales * rng.standard_normal(shape), low, high)
    return values if space.dtype.kind == "f" else values.round()
