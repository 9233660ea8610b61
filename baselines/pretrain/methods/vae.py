"""A variational autoencoder (Kingma and Welling, 2014), which may decode a later frame."""

import math
from typing import Any

import numpy as np

from baselines import kit
from baselines.kit import keras, tf

from ..windows import Windows
from .actions import Actions
from .layers import decoder, projection, stack
from .method import Method

_LARGEST_FIRST_MAP = 8
_LOG_VARIANCE_RANGE = (-20.0, 10.0)


class Vae(Method):
    """Decode the frame `steps_ahead` later from a sampled latent and the actions in between."""

    batch_size = 128

    def __init__(
        self,
        encoder: Any,
        spec: kit.EnvSpec,
        steps_ahead: int = 0,
        latent_size: int = 256,
        hidden_size: int = 512,
        kl_coef: float = 1.0,
    ) -> None:
        super().__init__(encoder, spec)
        self.window, self._latent_size, self._kl_coef = steps_ahead + 1, latent_size, kl_coef
        self.needs = ("actions",) if steps_ahead else ()
        self._actions = Actions(spec) if steps_ahead else None
        self.projection = projection(encoder, 2 * latent_size)
        inputs = latent_size + (steps_ahead * self._actions.width if self._actions else 0)
        doublings = max(1, math.ceil(math.log2(max(self._images.shape[:2]) / _LARGEST_FIRST_MAP)))
        layers = keras.layers.Dense(hidden_size, "relu"), decoder(hidden_size, self._images.shape, doublings)
        self.decoder = stack([inputs], *layers)

    def noise(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return rng.standard_normal((count, self._latent_size), np.float32)

    def decode(self, windows: Windows, noise: Any, training: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
        """The logits of the last frame's pixels, and the latent's KL divergence. A `noise` of 0 decodes the mean."""
        mean, log_variance = tf.split(self.projection(self._maps(windows.obs[:, 0], training)), 2, -1)
        log_variance = tf.clip_by_value(log_variance, *_LOG_VARIANCE_RANGE)
        inputs = [mean + tf.exp(log_variance / 2) * noise]
        if self._actions:
            inputs += tf.unstack(self._actions.encoded(windows.actions[:, :-1]), axis=1)
        kl = 0.5 * tf.reduce_sum(tf.square(mean) + tf.exp(log_variance) - 1 - log_variance, -1)
        return self.decoder(tf.concat(inputs, -1)), kl

    def loss(self, windows: Windows, noise: Any, training: bool = True) -> tuple[tf.Tensor, kit.Metrics]:
        logits, kl = self.decode(windows, noise, training)
        pixels = tf.clip_by_value(self._images.pixels(windows.obs[:, -1]), 0, 1)
        pixel_loss = tf.reduce_mean(tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(pixels, logits), (1, 2)))
        error, kl = tf.reduce_mean(tf.square(tf.sigmoid(logits) - pixels)), tf.reduce_mean(kl)
        return pixel_loss + self._kl_coef * kl, {"pixel_loss": pixel_loss, "kl": kl, "squared_error": error}
