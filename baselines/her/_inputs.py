"""From observations and goals to what the networks take."""

import math
from typing import Any

import numpy as np

from baselines._storage.state_file import State
from baselines._tensor.backend import tf
from baselines.her._goals import GoalLayout
from baselines.her.normalizer import Normalizer


class Inputs:
    """A row is the observation and then the goal, both clipped, standardised and clipped again."""

    def __init__(self, layout: GoalLayout, settings: State, comm: Any) -> None:
        self.size = layout.observation_size + layout.goal_size
        self._limit, self._is_relative = settings["clip_obs"], settings["relative_goals"]
        self._observation_size, self._pixels = layout.observation_size, sum(map(math.prod, layout.images))
        self.statistics = Normalizer(self.size, settings["norm_eps"], settings["norm_clip"], comm=comm)

    def __call__(self, o: np.ndarray, ag: np.ndarray, g: np.ndarray) -> np.ndarray:
        inputs = self.statistics.normalize(self._clipped(o, ag, g))
        if self._pixels:  # the convolutional networks scale them
            inputs[..., : self._pixels] = o[..., : self._pixels]
        return inputs

    def of_tensors(self, o: tf.Tensor, ag: tf.Tensor, g: tf.Tensor) -> tf.Tensor:
        """A call for tensors, with the present statistics as constants."""
        statistics, pixels = self.statistics, self._pixels
        joined = tf.concat([o, g - ag if self._is_relative else g], axis=1)
        standard = (tf.clip_by_value(joined, -self._limit, self._limit) - statistics.mean) / statistics.std
        inputs = tf.clip_by_value(standard, -statistics.default_clip_range, statistics.default_clip_range)
        return tf.concat([o[:, :pixels], inputs[:, pixels:]], axis=1) if pixels else inputs

    def observe(self, o: np.ndarray, ag: np.ndarray, g: np.ndarray) -> None:
        """All ranks call this together."""
        self.statistics.update(self._clipped(o, ag, g))
        self.statistics.recompute_stats()

    def figures(self) -> dict[str, float]:
        parts = {"stats_o": slice(self._observation_size), "stats_g": slice(self._observation_size, None)}
        moments = {"mean": self.statistics.mean, "std": self.statistics.std}
        return {f"{part}/{name}": float(moments[name][parts[part]].mean()) for part in parts for name in moments}

    def _clipped(self, o: np.ndarray, ag: np.ndarray, g: np.ndarray) -> np.ndarray:
        joined = np.concatenate([o, g - ag if self._is_relative else g], axis=-1)
        return np.minimum(np.maximum(joined, -self._limit), self._limit)
