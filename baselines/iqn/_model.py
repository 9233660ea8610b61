"""IQN's network, its random taus and its loss."""

from typing import Any, Self

import numpy as np

from baselines._distributional.model import DistributionalModel, ReturnNetwork
from baselines._distributional.quantiles import midpoints, quantile_losses
from baselines._replay.store import Transitions
from baselines._tensor.backend import keras, tf
from baselines._tensor.numpy_network import Mirror
from baselines.deepq._streams import Pass


class ImplicitNetwork(ReturnNetwork):
    """The streams run once for each tau, on the state's features times that tau's embedding."""

    def __init__(self, num_cosines: int, num_action_quantiles: int, **keywords: Any) -> None:
        super().__init__(**keywords)
        self._width = self.torso.output_shape[-1]
        self._frequencies = np.pi * np.arange(1, num_cosines + 1, dtype=np.float32)
        self._acting_taus = midpoints(num_action_quantiles)
        layers = [keras.Input((num_cosines,)), keras.layers.Dense(self._width, "relu")]
        self.parts["embedding"] = keras.Sequential(layers)
        self._embed = Pass(self.parts["embedding"], 0)

    def outputs(self, features: Any, noise: Any = None, taus: Any = None) -> Any:
        """[row, action, tau], for `taus` that are [row, tau]. By default they are evenly spaced."""
        ops, taus = self._ops, self._acting_taus if taus is None else taus
        count = taus.shape[1]
        embeddings = self._embed(ops.cos(ops.reshape(taus, (-1, 1)) * self._frequencies))
        mixed = features[:, None] * ops.reshape(embeddings, (-1, count, self._width))
        if noise is not None and noise.shape[0] != 1:
            noise = ops.repeat(noise, count, axis=0)
        quantiles = super().outputs(ops.reshape(mixed, (-1, self._width)), noise)
        return ops.transpose(ops.reshape(quantiles, (-1, count, self._num_actions)), (0, 2, 1))

    def in_numpy(self, mirror: Mirror) -> Self | None:
        if twin := super().in_numpy(mirror):
            twin._embed = Pass(self.parts["embedding"], 0, mirror)
        return twin


class Model(DistributionalModel):
    """What `iqn.learn` returns."""

    _name = "iqn"
    _shaping = ("num_cosines",)
    _kept_settings = ("num_action_quantiles",)

    def _make_network(self, **keywords: Any) -> ReturnNetwork:
        return ImplicitNetwork(self._settings["num_cosines"], self._settings["num_action_quantiles"], **keywords)

    def _draws(self, rng: np.random.Generator, steps: int, batch_size: int) -> tuple[tuple[Any, ...], ...]:
        counts = [self._settings[name] for name in ("num_action_quantiles", "num_target_quantiles", "num_quantiles")]
        return tuple(
            (noise, rng.random((steps, batch_size, count), np.float32))
            for (noise,), count in zip(super()._draws(rng, steps, batch_size), counts, strict=True)
        )

    def _losses(self, outputs: tf.Tensor, next_outputs: tf.Tensor, batch: Transitions, draw: Any) -> tf.Tensor:
        _, taus = draw
        return quantile_losses(outputs, taus, next_outputs, batch, self._settings["kappa"])
