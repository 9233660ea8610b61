"""Pixel control (Jaderberg et al., 2017), with returns from the data in place of Q-learning's."""

from typing import Any

import numpy as np

from baselines import kit
from baselines.kit import keras, tf

from ..windows import Windows
from .actions import Actions
from .layers import decoder, merged, projection, stack
from .method import Method


class PixelControl(Method):
    """For each cell of the image, predict how much its pixels will change after an action.

    The first `sequence_length` steps of a window are each fitted to the discounted change over `steps_ahead` steps.
    """

    batch_size, needs = 64, ("actions",)

    def __init__(
        self,
        encoder: Any,
        spec: kit.EnvSpec,
        steps_ahead: int = 20,
        sequence_length: int = 8,
        latent_size: int = 256,
        gamma: float = 0.9,
        cell_size: int = 4,
    ) -> None:
        super().__init__(encoder, spec)
        if not steps_ahead:
            raise kit.UsageError("pixel_control predicts coming changes. Set steps_ahead to 1 or more.")
        self.window, self._length, self._actions = sequence_length + steps_ahead, sequence_length, Actions(spec)
        sides = self._images.shape[:2]
        kept = [side - side // 21 for side in sides]  # 80 of 84 pixels
        self._cell = [min(cell_size, side) for side in kept]
        self._grid = [side // cell for side, cell in zip(kept, self._cell, strict=True)]
        spare = [side - count * cell for side, count, cell in zip(sides, self._grid, self._cell, strict=True)]
        self._crop = [slice(rest // 2, side - (rest + 1) // 2) for side, rest in zip(sides, spare, strict=True)]
        delays = np.arange(self.window - 1) - np.arange(sequence_length)[:, None]
        is_ahead = (delays >= 0) & (delays < steps_ahead)
        self._discounts = np.where(is_ahead, gamma ** np.abs(delays), 0).astype(np.float32)
        self.projection = projection(encoder, latent_size)
        self._is_dueling = len(self._actions.sizes) == 1
        if self._is_dueling:
            self.head = decoder(latent_size, (*self._grid, 1 + self._actions.width), 1)
        else:  # such actions are too many for an output each, so they are an input
            layers = keras.layers.Dense(latent_size, "relu"), decoder(latent_size, (*self._grid, 1), 1)
            self.head = stack([latent_size + self._actions.width], *layers)

    def returns(self, obs: tf.Tensor) -> tf.Tensor:
        """[window, step, row, column]: the discounted sums of each cell's mean absolute change."""
        pixels = self._images.pixels(merged(obs))[:, self._crop[0], self._crop[1]]
        frames = tf.reshape(pixels, (-1, self.window, *pixels.shape[1:]))
        changes = tf.reduce_mean(tf.abs(frames[:, 1:] - frames[:, :-1]), -1, keepdims=True)
        by_cell = tf.nn.avg_pool2d(merged(changes), self._cell, self._cell, "VALID")
        return tf.einsum("st,bthw->bshw", self._discounts, tf.reshape(by_cell, (-1, self.window - 1, *self._grid)))

    def loss(self, windows: Windows, noise: Any, training: bool = True) -> tuple[tf.Tensor, kit.Metrics]:
        latents = tf.nn.relu(self.projection(self._maps(merged(windows.obs[:, : self._length]), training)))
        actions = merged(self._actions.encoded(windows.actions[:, : self._length]))
        if self._is_dueling:
            values, advantages = tf.split(self.head(latents), [1, self._actions.width], -1)
            q = tf.einsum("bhwa,ba->bhw", values + advantages - tf.reduce_mean(advantages, -1, keepdims=True), actions)
        else:
            q = self.head(tf.concat([latents, actions], -1))[..., 0]
        errors = tf.square(q - merged(self.returns(windows.obs)))
        return 0.5 * tf.reduce_mean(tf.reduce_sum(errors, (1, 2))), {}
