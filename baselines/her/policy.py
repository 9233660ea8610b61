"""HER's policy: the actor on standardised observations and goals."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from baselines import kit
from baselines.kit import tf

from .normalizer import Normalizer


class Inputs:
    """What the networks take: the observation and then the goal, both clipped, standardised and clipped again."""

    def __init__(self, layout: kit.GoalLayout, statistics: Normalizer, clip_obs: float, relative_goals: bool) -> None:
        self.layout, self.statistics, self.limit, self.is_relative = layout, statistics, clip_obs, relative_goals
        self.pixels = sum(map(math.prod, layout.images))

    def __call__(self, o: np.ndarray, ag: np.ndarray, g: np.ndarray) -> np.ndarray:
        inputs = self.statistics.normalize(self._clipped(o, ag, g))
        if self.pixels:  # the convolutional networks scale them
            inputs[..., : self.pixels] = o[..., : self.pixels]
        return inputs

    def of_tensor(self, obs: tf.Tensor) -> tf.Tensor:
        """A call for a tensor of encoded observations, with the present statistics as constants."""
        o, ag, g = (tf.gather(obs, columns, axis=1) for columns in self.layout.columns)
        statistics, joined = self.statistics, tf.concat([o, g - ag if self.is_relative else g], axis=1)
        standard = (tf.clip_by_value(joined, -self.limit, self.limit) - statistics.mean) / statistics.std
        inputs = tf.clip_by_value(standard, -statistics.default_clip_range, statistics.default_clip_range)
        return tf.concat([o[:, : self.pixels], inputs[:, self.pixels :]], axis=1) if self.pixels else inputs

    def observe(self, o: np.ndarray, ag: np.ndarray, g: np.ndarray) -> None:
        """Add to the statistics. All ranks call this together."""
        self.statistics.update(self._clipped(o, ag, g))
        self.statistics.recompute_stats()

    def metrics(self) -> dict[str, float]:
        parts = {"stats_o": slice(self.layout.observation_size), "stats_g": slice(self.layout.observation_size, None)}
        moments = {"mean": self.statistics.mean, "std": self.statistics.std}
        return {f"{part}/{name}": float(moments[name][parts[part]].mean()) for part in parts for name in moments}

    def _clipped(self, o: np.ndarray, ag: np.ndarray, g: np.ndarray) -> np.ndarray:
        joined = np.concatenate([o, g - ag if self.is_relative else g], axis=-1)
        return np.minimum(np.maximum(joined, -self.limit), self.limit)


class GoalPolicy(kit.TanhPolicy):
    """Explores by Gaussian `noise`, and by a uniform action with the chance `random_eps`.

    `ask` is the agent's, for `inspect`.
    """

    actions: kit.UnitActions

    def __init__(
        self, spec: kit.EnvSpec, actor: Any, inputs: Inputs, ask: Callable[..., Any], noise: float, random_eps: float
    ) -> None:
        super().__init__(spec, actor, noise=noise)
        self.inputs, self.ask, self.random_eps = inputs, ask, random_eps

    def forward(self, obs: tf.Tensor, state: Any = None) -> tf.Tensor:
        return super().forward(self.inputs.of_tensor(obs))

    @functools.cached_property
    def graph_outputs(self) -> Callable[..., Any]:
        # Not a graph of `forward`, which would keep the statistics of its first call.
        rows = tf.TensorSpec((None, self.inputs.statistics.size))
        return self._on_encoded(kit.compile_for_any_batch(super().forward, rows))

    def in_numpy(self, mirror: kit.Mirror) -> Callable[..., Any] | None:
        twin = kit.twin_of(self.layers, (self.inputs.statistics.size,), mirror)
        return twin and self._on_encoded(twin)

    def choose(self, outputs: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        return np.tanh(outputs) if rng is None else self.noisy(np.tanh(outputs), rng, self.noise, self.random_eps)

    def noisy(self, actions: np.ndarray, rng: np.random.Generator, noise: float, random_eps: float) -> np.ndarray:
        noisy = np.minimum(np.maximum(actions + noise * rng.standard_normal(actions.shape, np.float32), -1), 1)
        return np.where(rng.random((len(actions), 1)) < random_eps, self.actions.uniform(rng, len(actions)), noisy)

    def inspect(self, obs: np.ndarray, samples: Any, state: Any, mask: Any) -> dict[str, Any]:
        parts = self.inputs.layout.split(obs)
        actions, values = self.ask(parts)
        of_samples = values if samples is None else self.ask(parts, samples)[1]
        return {"mean": actions, "value": values, "q_values": of_samples[:, None]}

    def _on_encoded(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda obs: function(self.inputs(*self.inputs.layout.split(obs)))
