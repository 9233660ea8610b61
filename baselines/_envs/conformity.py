"""Holding observations against their space: taking each form whose meaning is plain, and refusing the rest."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from baselines._envs.spaces import ARRAY_SPACES, layout
from baselines._errors import UsageError


class ObservationCheck:
    """Gives an observation, or a batch of `rows`, the shapes of its space.

    `is_needed` turns true at one that later ones can't be trusted after: it had another shape, or a type that
    can hold values which the space's can't.
    """

    def __init__(self, space: Space, source: str) -> None:
        self._space, self._source = space, source
        self.is_needed = False
        self.lets_any_shape_pass = False

    def __call__(self, obs: Any, rows: int | None = None) -> Any:
        return self._part(self._space, obs, () if rows is None else (rows,), "observation")

    def _part(self, space: Any, value: Any, batch: tuple[int, ...], name: str) -> Any:
        if isinstance(space, spaces.Dict):
            if not isinstance(value, Mapping):
                raise self._misfit(name, f"is a {type(value).__name__}", space)
            if missing := [key for key in space.spaces if key not in value]:
                raise self._misfit(name, f"lacks the key {missing[0]!r}", space)
            return {key: self._part(part, value[key], batch, f"{name}[{key!r}]") for key, part in space.items()}
        if isinstance(space, spaces.Tuple):
            has_parts = isinstance(value, tuple | list) or (np.ndim(value) > 0 and not batch)
            if not has_parts or len(value) != len(space):
                raise self._misfit(name, f"has {len(value)} parts" if has_parts else "is no tuple", space)
            return tuple(self._part(part, value[i], batch, f"{name}[{i}]") for i, part in enumerate(space))
        return self._array(space, value, batch, name) if isinstance(space, ARRAY_SPACES) else value

    def _array(self, space: Any, value: Any, batch: tuple[int, ...], name: str) -> Any:
        try:
            array = np.asarray(value)
            if array.dtype == object and not any(item is None for item in array.flat):
                array = array.astype(float)
        except (TypeError, ValueError):
            array = np.array(None)
        if array.dtype.kind not in "biuf":
            raise self._misfit(name, f"is no array of numbers but {value!r:.60}", space)
        if array.shape != (shape := (*batch, *space.shape)):
            if array.shape[: len(batch)] != batch or not _has_one_reading(array.shape[len(batch) :], space.shape):
                if self.lets_any_shape_pass:
                    return array
                in_all = f" for {batch[0]} envs" if batch else ""
                raise self._misfit(name, f"has the shape {array.shape}{in_all}", space)
            value = array = array.reshape(shape)
            self.is_needed = True
        if space.dtype.kind != "f" and not np.can_cast(array.dtype, space.dtype):
            self.is_needed |= array.dtype.kind == "f" or isinstance(space, spaces.Box)
            with np.errstate(invalid="ignore"):
                changed = array[array.astype(space.dtype) != array]
            if changed.size:
                raise self._misfit(name, f"holds {changed[0]}", space, f" of {space.dtype}, which can't hold that")
        self.is_needed |= bool(batch) and array is not value
        return array if batch else value

    def _misfit(self, name: str, found: str, space: Space, detail: str = "") -> UsageError:
        return UsageError(
            f"The {name} of {self._source} {found}, but its space is {layout(space)}{detail}. Correct the "
            "observation or observation_space."
        )


def _has_one_reading(shape: tuple[int, ...], declared: tuple[int, ...]) -> bool:
    """Axes of length 1 mean nothing, and neither does the order of a vector's entries."""
    axes, declared_axes = ([length for length in lengths if length != 1] for lengths in (shape, declared))
    return axes == declared_axes or (len(declared_axes) == 1 and math.prod(axes) == declared_axes[0])
