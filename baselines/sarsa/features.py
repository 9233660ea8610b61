"""Linear features of an observation: tiles or Fourier terms of its numbers, apart for each value of its categories."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from baselines import kit

MAX_WEIGHTS, MAX_TERMS = 2**22, 2**13
"""Beyond these a step is slower than a network's, and most weights never see data."""
MOST_TILED_NUMBERS, USUAL_ORDER = 4, 3


class Inputs:
    """What the columns of an encoded observation are.

    Attributes:
        columns, low, high: Those of the Box numbers that can vary.
        states: How many combinations the other parts have.
        places: A row's product with it is the number of its combination.
    """

    def __init__(self, spec: kit.EnvSpec) -> None:
        self.width, self.states = math.prod(spec.observations.shape), 1
        self.places = np.zeros((self.width, 1))
        low, high = np.zeros((2, self.width))
        space, keys = spec.dict_space or spec.observation_space, spec.keys
        if spec.masks_actions and isinstance(space, spaces.Dict):
            keys.pop("action_mask", None)
        for part, start in _parts(space, keys):
            if isinstance(part, spaces.Box):
                low[start : start + part.low.size], high[start : start + part.low.size] = part.low.flat, part.high.flat
                continue
            for values in _column_values(part):
                self.places[start : start + len(values), 0] = self.states * values
                start, self.states = start + len(values), self.states * (int(values[-1]) + 1)
                _check_weights(math.log(self.states), "The observations' discrete parts", "Show fewer of them")
        self.columns = np.flatnonzero(low < high)
        self.low, self.high = low[self.columns], high[self.columns]


class Features:
    """An observation has `count` of the `cells`, and in each of them the same `width` values.

    Tiles have a cell for each tiling and the value 1. The Fourier basis has one cell, and a value for each term.
    `rates` are the step sizes of the values, scaled so that a step of 1 corrects at most the whole error.
    """

    def __init__(self, inputs: Inputs, num_actions: int, tiles: int, tilings: int, order: int | None) -> None:
        self.inputs, size = inputs, len(inputs.columns)
        self._tiles, self._is_tiled = tiles, order is None and size > 0
        self.count = tilings if self._is_tiled else 1
        of_cells = math.log(num_actions * inputs.states * self.count)
        if self._is_tiled:
            advice = "Lower tiles or tilings, set features to fourier"
            _check_weights(of_cells + size * math.log(tiles + 1), f"Tiles over {size:,} numbers", advice)
            self._per_state = tilings * (tiles + 1) ** size
            self._shifts = np.outer(np.arange(tilings), 2 * np.arange(size) + 1) % tilings / tilings
            self._strides = (tiles + 1.0) ** np.arange(size)[:, None]
            self._firsts = np.arange(tilings) * (tiles + 1.0) ** size
            self.rates = np.array([1 / tilings])
        else:
            choices = (order or 0) + 1
            if size * math.log2(choices) > math.log2(MAX_TERMS):
                raise kit.UsageError(
                    f"A Fourier basis of order {order} over {size:,} numbers has {choices}^{size} terms, and the limit "
                    f"is {MAX_TERMS:,}. {'Lower order, s' if choices > 2 else 'S'}how fewer numbers, or use deepq."
                )
            subject = f"{inputs.states:,} discrete states with {choices**size:,} features each"
            _check_weights(of_cells + size * math.log(choices), subject, "Show fewer parts of the observations")
            terms = np.array([*itertools.product(range(choices), repeat=size)], float)
            self._per_state, self._frequencies = 1, np.pi * terms.T
            self.rates = 1 / np.maximum(1, np.linalg.norm(terms, axis=1))
            self.rates /= self.rates.sum()
        self.cells, self.width = inputs.states * self._per_state, len(self.rates)
        self._selection = np.zeros((inputs.width, size))
        self._selection[inputs.columns, np.arange(size)] = 1

    def __call__(self, obs: Any, scale: Any, ops: Any = np) -> tuple[Any, Any]:
        """Cells [row, count] and values [row, width] as floats, for flat observations and the rows of a `Survey`'s
        scale. `ops` is NumPy or TensorFlow.
        """
        states = (obs @ self.inputs.places)[:, :1]  # the slice keeps the ONNX converter from fusing it in 32 bits
        ones = ops.ones_like(states)
        if not len(self.inputs.columns):
            return states, ones
        centred = (obs @ self._selection - scale[0]) / scale[1]
        unit = 0.5 + 0.5 * ops.minimum(ops.maximum(centred / (1 + scale[2] * abs(centred)), -ones), ones)
        if not self._is_tiled:
            return states, ops.cos(unit @ self._frequencies)
        within = ops.floor(unit[:, None] * self._tiles + self._shifts) @ self._strides
        return states * self._per_state + self._firsts + within[:, :, 0], ones


def highest_order(size: int) -> int:
    """Up to the usual one, for so many numbers."""
    return max(1, min(USUAL_ORDER, int(MAX_TERMS ** (1 / max(size, 1)) + 1e-9) - 1))


def _parts(space: Any, keys: Any) -> Iterator[tuple[Any, int]]:
    """Each part of the space that `keys` has, and its first column."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts: Any = space
        for key in keys if isinstance(space, spaces.Dict) else range(len(space)):
            yield from _parts(parts[key], keys[key])
    else:
        yield space, 0 if keys is None else keys.start


def _column_values(part: Any) -> Iterator[np.ndarray]:
    """For each choice in a discrete part, the value for which each of its columns stands."""
    if isinstance(part, spaces.MultiBinary):
        return itertools.repeat(np.ones(1), math.prod(part.shape))
    return map(np.arange, np.ravel(part.n if isinstance(part, spaces.Discrete) else part.nvec).tolist())


def _check_weights(logarithm: float, subject: str, advice: str) -> None:
    if logarithm > math.log(MAX_WEIGHTS) + 1e-9:
        raise kit.UsageError(f"{subject} need more than the limit of {MAX_WEIGHTS:,} weights. {advice}, or use deepq.")
