"""Observations to network inputs, and a policy's samples to actions."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from baselines._envs.spaces import ARRAY_SPACES, is_image, leaves, map_leaves, meant_bounds
from baselines._errors import UsageError


class ObservationEncoder:
    """Makes one array of a batch of observations.

    A Box keeps its shape, and pixels stay bytes. Discrete values become one-hot, and the parts of a Dict or
    Tuple are flattened and joined, the images of bytes first. `images` has the shapes of those. An observation that
    holds no number at all becomes a single 1.
    """

    def __init__(self, space: Space) -> None:
        parts = [leaf for (leaf,) in leaves(space)]
        for part in parts or [space]:
            if not isinstance(part, ARRAY_SPACES):
                raise UsageError(
                    f"{type(part).__name__} observations are not supported. Wrap the env so that it gives Box, "
                    "Discrete, MultiDiscrete or MultiBinary ones, or a Dict or Tuple of those."
                )
        self.space = space
        self.dtype: Any = np.float32
        self.shape: tuple[int, ...] = (sum(spaces.flatdim(part) for part in parts),)
        self.encode: Callable[[Any], np.ndarray] = self._encode_parts
        self.images = [part.shape for part in parts if is_image(part) and part is not space]
        self.leading_pixels = sum(map(math.prod, self.images))
        self.has_pixels = any(map(is_image, parts))
        self.is_all_pixels = all(map(is_image, parts))
        self._order = sorted(range(len(parts)), key=lambda index: not is_image(parts[index]))
        ordered = [parts[index] for index in self._order]
        starts = dict(zip(self._order, itertools.accumulate(map(spaces.flatdim, ordered), initial=0), strict=False))
        self.starts = [starts[index] for index in range(len(parts))]
        """Where each leaf of the space begins in a flat row."""
        self._order = [index for index in self._order if spaces.flatdim(parts[index])]
        self.is_empty = self.shape == (0,)
        if self.is_empty:
            self.shape, self.encode = (1,), self._encode_nothing
        elif isinstance(space, spaces.Box):
            self.dtype = np.uint8 if space.dtype == np.uint8 else np.float32
            self.shape = space.shape or (1,)
            self.encode = self._encode_box

    def _encode_box(self, batch: Any) -> np.ndarray:
        inputs = np.asarray(batch, self.dtype, order="C")  # a layout picks the rounding, and a checkpoint keeps none
        return inputs if inputs.shape[1:] == self.shape else inputs.reshape(-1, *self.shape)

    def _encode_parts(self, batch: Any) -> np.ndarray:
        parts = leaves(self.space, batch)
        rows = [_as_rows(*parts[index]) for index in self._order]
        return np.ascontiguousarray(rows[0] if len(rows) == 1 else np.concatenate(rows, axis=1))

    def _encode_nothing(self, batch: Any) -> np.ndarray:
        leaf, values = leaves(self.space, batch)[0]
        return np.ones((len(values) if np.ndim(values) > len(leaf.shape) else 1, 1), np.float32)


def flattened(space: Space, batch: Any) -> np.ndarray:
    """The rows that Gymnasium's `flatten` gives, in its dtype, which a normaliser may need all the digits of."""
    parts = [(leaf, values) for leaf, values in leaves(space, batch) if spaces.flatdim(leaf)]
    dtype = np.result_type(np.float32, *(leaf.dtype for leaf, _ in parts))
    return np.concatenate([_as_rows(leaf, values, dtype) for leaf, values in parts], axis=1)


def _as_rows(space: Any, batch: Any, dtype: Any = np.float32) -> np.ndarray:
    width = math.prod(space.shape)
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return np.asarray(batch, dtype).reshape(-1, width)
    sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).astype(np.int64)
    choices = np.asarray(batch, np.int64).reshape(-1, width) - np.ravel(space.start)
    if ((choices < 0) | (choices >= sizes)).any():
        raise UsageError(f"An observation in {batch} is outside {space}. Correct the env's observation_space.")
    rows = np.zeros((len(choices), sizes.sum()), np.float32)
    rows[np.arange(len(choices))[:, None], choices + (sizes.cumsum() - sizes)] = 1
    return rows


class ActionCoder:
    """Policies draw flat samples, which count from 0 or span -1 to 1. Envs want their own shape, dtype and units."""

    def __init__(self, space: Any, scales_by_bounds: bool = True) -> None:
        if not isinstance(space, ARRAY_SPACES):
            raise UsageError(
                f"{type(space).__name__} actions are not supported. Wrap the env so that it takes Box, Discrete, "
                "MultiDiscrete or MultiBinary ones, or a Tuple or Dict of those."
            )
        if isinstance(space, spaces.Box) and not np.issubdtype(space.dtype, np.floating):
            raise UsageError(f"Box actions of dtype {space.dtype} are not supported. Use MultiDiscrete or floats.")
        if not spaces.flatdim(space):
            raise UsageError(f"The actions, {space}, hold no number. Give the env something to choose.")
        self.space: Any = space
        self._batch_shape = (-1, *(space.shape or ()))
        self._start = getattr(space, "start", 0)
        # This runs at every step, so the two usual spaces get the least work that is right.
        self.to_env: Callable[[np.ndarray], Any] = self.unclipped
        if isinstance(space, spaces.Box):
            self._low, self._high = space.low[None], space.high[None]  # equal shapes skip NumPy's broadcasting set-up
            self.to_env = self._stretched_and_clipped
        elif isinstance(space, spaces.Discrete) and space.start == 0 and space.dtype == np.int64:
            self.to_env = np.asarray
        self.fitted = self._clipped if isinstance(space, spaces.Box) else self.to_env
        """`to_env` for flat actions that are in the env's units already."""
        self.scale_by_bounds(scales_by_bounds)

    def scale_by_bounds(self, is_on: bool) -> None:
        """A Box action is then `centre + radius * sample`. With one bound or none, it is only moved to within them."""
        self.scales_by_bounds = is_on
        self.centre, self.radius = np.zeros((1, 1)), np.ones((1, 1))
        if is_on and isinstance(self.space, spaces.Box):
            low, high = (bound.reshape(1, -1) for bound in meant_bounds(self.space))
            has_range = np.isfinite(low) & np.isfinite(high) & (low < high)
            self.radius = np.where(has_range, high / 2 - low / 2, 1)
            self.centre = np.where(has_range, np.where(has_range, low, 0) + self.radius, np.clip(0, low, high))
        self._stretches = bool(self.centre.any() or (self.radius != 1).any())
        dtype = np.promote_types(self.space.dtype, np.float32)
        self.centre, self.radius = self.centre.astype(dtype), self.radius.astype(dtype)

    def unclipped(self, samples: np.ndarray) -> np.ndarray:
        if self._stretches:
            samples = self.centre + self.radius * samples
        return (samples.reshape(self._batch_shape) + self._start).astype(self.space.dtype, copy=False)

    def to_samples(self, actions: Any) -> np.ndarray:
        """The inverse of `unclipped`."""
        samples = np.reshape(actions, self._batch_shape) - self._start
        if isinstance(self.space, spaces.Discrete):
            return samples
        samples = samples.reshape(len(samples), -1)
        return (samples - self.centre) / self.radius if self._stretches else samples

    def as_taken(self, samples: np.ndarray) -> np.ndarray:
        """`to_env`, but Box actions stay in the policy's units."""
        actions = self.to_env(samples)
        return self.to_samples(actions) if self._stretches else actions

    def sample_bounds(self) -> np.ndarray:
        """[2, columns]: the lowest and the highest sample that `to_env` doesn't clip."""
        if not isinstance(self.space, spaces.Box):
            return np.repeat([[-np.inf], [np.inf]], math.prod(self.space.shape), axis=1)
        return (np.reshape(meant_bounds(self.space), (2, -1)) - self.centre) / self.radius

    def check_maskable(self, option: str) -> None:
        if not isinstance(self.space, spaces.Discrete | spaces.MultiDiscrete):
            raise UsageError(f"{option} needs Discrete or MultiDiscrete actions, not {self.space}. Leave it out.")

    def allowed(self, action_mask: Any, rows: int) -> np.ndarray:
        """A checked boolean mask, with a row for each observation and an entry for each logit."""
        self.check_maskable("action_mask")
        sizes = np.ravel(self.space.n if isinstance(self.space, spaces.Discrete) else self.space.nvec)
        is_nested = isinstance(self.space, spaces.MultiDiscrete) and isinstance(action_mask, tuple)
        try:
            mask = np.asarray(_joined(action_mask) if is_nested else action_mask, bool)
        except ValueError:
            raise UsageError(
                "action_mask has parts of different lengths. Join them, or give them as a tuple."
            ) from None
        if mask.shape not in ((sizes.sum(),), (rows, sizes.sum())):
            raise UsageError(f"action_mask has shape {mask.shape}. Give {sizes.sum()} entries an observation.")
        if not np.logical_or.reduceat(mask, sizes.cumsum() - sizes, axis=-1).all():
            raise UsageError("action_mask allows no action. Leave at least one entry non-zero.")
        return np.broadcast_to(mask, (rows, sizes.sum()))

    def allowed_in(self, infos: Sequence[dict[str, Any]]) -> np.ndarray:
        """The masks in the infos that `with_masks` gave."""
        return self.allowed([_joined(info["action_mask"]) for info in infos], len(infos))

    def _stretched_and_clipped(self, samples: np.ndarray) -> np.ndarray:
        return self._clipped(self.centre + self.radius * samples if self._stretches else samples)

    def _clipped(self, samples: np.ndarray) -> np.ndarray:
        if samples.shape[1:] != self._batch_shape[1:] or samples.dtype != self._low.dtype:
            samples = samples.reshape(self._batch_shape).astype(self._low.dtype)
        return np.minimum(np.maximum(samples, self._low), self._high)


class CompositeCoder(ActionCoder):
    """For a Tuple or Dict. A sample joins those of its leaves, and a batch of actions has an array for each leaf.

    `centre` and `radius` are those of the Box leaves, joined.
    """

    def __init__(self, space: Any, scales_by_bounds: bool = True) -> None:
        self.space = space
        self.parts = [ActionCoder(leaf) for (leaf,) in leaves(space)]
        self.sizes = [math.prod(part.space.shape) for part in self.parts]
        self._columns = [slice(*edges) for edges in itertools.pairwise(itertools.accumulate(self.sizes, initial=0))]
        self.to_env = functools.partial(self._by_leaf, "to_env")
        self.fitted = functools.partial(self._by_leaf, "fitted")
        self.scale_by_bounds(scales_by_bounds)

    def scale_by_bounds(self, is_on: bool) -> None:
        self.scales_by_bounds, self.centre, self.radius = is_on, np.zeros((1, 0)), np.ones((1, 0))
        for part, size in zip(self.parts, self.sizes, strict=True):
            part.scale_by_bounds(is_on)
            if isinstance(part.space, spaces.Box):
                self.centre = np.hstack([self.centre, np.broadcast_to(part.centre, (1, size))])
                self.radius = np.hstack([self.radius, np.broadcast_to(part.radius, (1, size))])

    def unclipped(self, samples: np.ndarray) -> Any:
        return self._by_leaf("unclipped", samples)

    def to_samples(self, actions: Any) -> np.ndarray:
        parts = zip(self.parts, leaves(self.space, actions), self.sizes, strict=True)
        return np.hstack([part.to_samples(own).reshape(-1, size) for part, (_, own), size in parts], dtype=np.float32)

    def as_taken(self, samples: np.ndarray) -> np.ndarray:
        return self.to_samples(self.to_env(samples))

    def sample_bounds(self) -> np.ndarray:
        return np.hstack([part.sample_bounds() for part in self.parts])

    def _by_leaf(self, method: str, samples: np.ndarray) -> Any:
        parts = zip(self.parts, self._columns, strict=True)

        def of_leaf(leaf: Space) -> np.ndarray:
            part, columns = next(parts)
            own = samples[:, columns] if isinstance(leaf, spaces.Box) else samples[:, columns].astype(np.int64)
            return getattr(part, method)(own[:, 0] if isinstance(leaf, spaces.Discrete) else own)

        return map_leaves(of_leaf, self.space)


def action_coder(space: Space, scales_by_bounds: bool) -> ActionCoder:
    is_composite = isinstance(space, spaces.Tuple | spaces.Dict) and leaves(space)
    return (CompositeCoder if is_composite else ActionCoder)(space, scales_by_bounds)


def _joined(mask: Any) -> Any:
    """Gymnasium's mask for a MultiDiscrete space is a tuple, nested as its shape is, with an array for each choice."""
    return np.hstack([_joined(part) for part in mask]) if isinstance(mask, tuple | list) else mask
