"""Normalising what a replay gives out, so that old steps have the scale of new ones."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from baselines._envs.coding import ObservationEncoder
from baselines._envs.normalizer import Normalizer, is_normalized
from baselines._envs.spaces import leaves


class Scales:
    """`normalizer` at its present statistics, for raw observations that `encoder` has encoded."""

    def __init__(self, normalizer: Normalizer, encoder: ObservationEncoder) -> None:
        self._normalizer, self._shape = normalizer, encoder.shape
        parts = zip(leaves(encoder.space), encoder.starts, strict=True)
        self._columns = [slice(start, start + math.prod(leaf.shape)) for (leaf,), start in parts if is_normalized(leaf)]
        self._is_whole = is_normalized(encoder.space) and encoder.space.shape == encoder.shape

    @property
    def reward_factor(self) -> float:
        return self._normalizer._reward_factor()

    def observe(self, inputs: np.ndarray) -> None:
        """Let the statistics take in raw observations that networks will see, but that the env didn't give."""
        if self._is_training:
            for part, rms in self._parts(inputs):
                rms.update(part.reshape(len(inputs), *rms.mean.shape))

    def expect_rewards(self, rewards: np.ndarray) -> None:
        """The same for rewards. While the env has paid nothing, their factor would have no bound."""
        if self._is_training:
            self._normalizer._largest_reward = max(self._normalizer._largest_reward, float(np.abs(rewards).max()))

    @property
    def _is_training(self) -> bool:
        return getattr(self._normalizer, "training", False)

    def standardize(self, inputs: np.ndarray) -> np.ndarray:
        """It may overwrite `inputs`, as may `undo`."""
        normalizer = self._normalizer
        if self._is_whole:
            return normalizer._standardize(inputs, normalizer.ob_rms)
        rows = inputs.reshape(-1, math.prod(self._shape))
        for part, rms in self._parts(rows):
            part[:] = normalizer._standardize(part.reshape(len(rows), *rms.mean.shape), rms).reshape(part.shape)
        return rows.reshape(inputs.shape)

    def undo(self, inputs: np.ndarray) -> np.ndarray:
        rows = inputs.reshape(-1, math.prod(self._shape))
        for part, rms in self._parts(rows):
            part[:] = part * np.ravel(self._normalizer._deviation(rms)) + np.ravel(rms.mean)
        return rows.reshape(inputs.shape)

    def _parts(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, Any]]:
        for columns, rms in zip(self._columns, self._normalizer._observation_statistics(), strict=False):
            yield rows[:, columns], rms
