"""Augmented temporal contrast, and its form without negatives (Stooke et al., 2021, arXiv:2009.08319)."""

from typing import Any

import numpy as np

from baselines import kit
from baselines.kit import keras, tf

from ..windows import Windows
from .images import ShiftedPairs
from .layers import Target, nce, projection, residual_predictor, stack
from .method import Method


class Atc(Method):
    """From one observation's latent, pick that of the one `steps_ahead` later out of the batch."""

    batch_size = 512
    target: Target

    def __init__(
        self,
        encoder: Any,
        spec: kit.EnvSpec,
        steps_ahead: int = 3,
        latent_size: int = 256,
        hidden_size: int = 512,
        tau: float = 0.01,
        shift_probability: float = 0.1,
        shift_pad: int | None = None,
    ) -> None:
        super().__init__(encoder, spec)
        self.window, self._pairs = steps_ahead + 1, ShiftedPairs(spec, shift_probability, shift_pad)
        self.projection, self.predictor = projection(encoder, latent_size), self._predictor(latent_size, hidden_size)
        self.target = Target(encoder, self.projection, tau=tau)

    def noise(self, rng: np.random.Generator, count: int) -> np.ndarray | None:
        return self._pairs.noise(rng, count)

    def loss(self, windows: Windows, noise: Any, training: bool = True) -> tuple[tf.Tensor, kit.Metrics]:
        first, last = self._pairs(windows.obs, noise)
        partners = self.target(self.projection, self.target(self._encoder, last))
        latents = self.projection(self._maps(first, training))
        return self._compare(latents, self.predictor(latents, training=training), partners)

    def _predictor(self, latent_size: int, hidden_size: int) -> Any:
        return residual_predictor([latent_size], hidden_size, latent_size)

    def _compare(self, latents: tf.Tensor, guesses: tf.Tensor, partners: tf.Tensor) -> tuple[tf.Tensor, kit.Metrics]:
        loss, accuracy = nce(tf.matmul(guesses, partners, transpose_b=True))
        return loss, {"accuracy": accuracy}


class Similarity(Atc):
    """Predict the direction of the later latent. No other observation serves as a negative."""

    def _predictor(self, latent_size: int, hidden_size: int) -> Any:
        # As in BYOL, the batch statistics help to keep the latents from becoming one constant.
        hidden = keras.layers.Dense(hidden_size), keras.layers.BatchNormalization(momentum=0.9, epsilon=1e-5)
        return stack([latent_size], *hidden, keras.layers.ReLU(), keras.layers.Dense(latent_size))

    def _compare(self, latents: tf.Tensor, guesses: tf.Tensor, partners: tf.Tensor) -> tuple[tf.Tensor, kit.Metrics]:
        latents, guesses, partners = (tf.math.l2_normalize(x, -1) for x in (latents, guesses, partners))
        loss = 2 - 2 * tf.reduce_mean(tf.reduce_sum(guesses * partners, -1))
        spread = tf.sqrt(tf.reduce_sum(tf.math.reduce_variance(latents, 0)))
        return loss, {"accuracy": nce(tf.matmul(guesses, partners, transpose_b=True))[1], "latent_spread": spread}
