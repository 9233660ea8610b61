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

    @property
    def reward_factor(self) -> float:
        return self._normalizer._reward_factor()

    def observe(self, inputs: np.ndarray) -> None:
        """Let the statistics take in raw observations that networks will see, but that the env didn't give."""
        if self._is_training:
            for columns, rms in zip(self._columns, self._normalizer._observation_statistics(), strict=False):
                rms.update(inputs[:, columns].reshape(len(inputs), *rms.mean.shape))

    def expect_rewards(self, rewards: np.ndarray) -> None:
        """The same for rewards. While the env has paid nothing, their factor would have no bound."""
        if self._is_training:
            self._normalizer._largest_reward = max(self._normalizer._largest_reward, float(np.abs(rewards).max()))

    @property
    def _is_training(self) -> bool:
        return getattr(self._normalizer, "training", False)

    def standardize(self, inputs: np.ndarray) -> np.ndarray:
        """It may overwrite `inputs`, as may `undo`."""
        rows, bound = inputs.reshape(-1, math.prod(self._shape)), self._normalizer.clipob
        for part, mean, deviation in self._parts(rows):
            part -= mean
            part /= deviation
            np.minimum(np.maximum(part, -bound, out=part), bound, out=part)
        return rows.reshape(inputs.shape)

    def undo(self, inputs: np.ndarray) -> np.ndarray:
        rows = inputs.reshape(-1, math.prod(self._shape))
        for part, mean, deviation in self._parts(rows):
            part[:] = part * deviation + mean
        return rows.reshape(inputs.shape)

    def _parts(self, rows: np.ndarray) -> Iterator[tuple[Any, Any, Any]]:
        for columns, rms in zip(self._columns, self._normalizer._observation_statistics(), strict=False):
            mean, deviation = np.array([rms.mean, self._normalizer._deviation(rms)], np.float32).reshape(2, -1)
            yield rows[:, columns], mean, deviation
