"""The layers and the contrastive loss that several methods share."""

import math
from collections.abc import Sequence
from typing import Any

from baselines import kit
from baselines.kit import keras, tf

_DECODER_CHANNELS = 32


def stack(input_shape: Sequence[int], *layers: Any) -> Any:
    return keras.Sequential([keras.Input(tuple(input_shape)), *layers])


def projection(encoder: Any, size: int) -> Any:
    """From the encoder's feature map to a latent, linearly."""
    return stack(encoder.output_shape[1:], keras.layers.Flatten("channels_last"), keras.layers.Dense(size))


def residual_predictor(input_shape: Sequence[int], hidden_size: int, output_size: int) -> Any:
    """W(x + MLP(x)), along the last axis."""
    inputs = keras.Input(tuple(input_shape))
    change = keras.layers.Dense(input_shape[-1])(keras.layers.Dense(hidden_size, "relu")(inputs))
    return keras.Model(inputs, keras.layers.Dense(output_size, use_bias=False)(inputs + change))


def decoder(input_size: int, shape: Sequence[int], doublings: int) -> Any:
    """From a vector to a map of any (height, width, channels) by transposed convolutions. It starts by giving zeros."""
    height, width, channels = shape
    small = [math.ceil(side / 2**doublings) for side in (height, width)]
    up = {"kernel_size": 4, "strides": 2, "padding": "same", "data_format": "channels_last"}
    spare = (0, small[0] * 2**doublings - height), (0, small[1] * 2**doublings - width)
    return stack(
        [input_size],
        keras.layers.Dense(math.prod(small) * _DECODER_CHANNELS, "relu"),
        keras.layers.Reshape((*small, _DECODER_CHANNELS)),
        *(keras.layers.Conv2DTranspose(_DECODER_CHANNELS, activation="relu", **up) for _ in range(doublings - 1)),
        keras.layers.Conv2DTranspose(channels, kernel_initializer="zeros", **up),
        keras.layers.Cropping2D(spare, "channels_last"),
    )


def merged(steps: tf.Tensor) -> tf.Tensor:
    """[window, step, ...] as one batch."""
    return tf.reshape(steps, (-1, *steps.shape[2:]))


def nce(logits: tf.Tensor, partners: tf.Tensor | None = None) -> tuple[tf.Tensor, tf.Tensor]:
    """The mean cross-entropy and accuracy of picking each row's partner, by default the candidate of its own number.

    `logits` are [..., row, candidate].
    """
    partners = tf.range(tf.shape(logits)[-1]) if partners is None else partners
    partners = tf.broadcast_to(partners, tf.shape(logits)[:-1])
    is_right = tf.argmax(logits, -1, tf.int32) == partners
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(partners, logits)
    return tf.reduce_mean(losses), tf.reduce_mean(tf.cast(is_right, tf.float32))


class Target:
    """A Polyak copy of the weights of some Keras models. The models themselves run on it, so none is cloned."""

    def __init__(self, *models: Any, tau: float) -> None:
        self._sources, self._tau = kit.weights_of(*models), tau
        self.copies = [tf.Variable(weight.numpy(), trainable=False) for weight in self._sources]

    def __call__(self, model: Any, inputs: tf.Tensor) -> tf.Tensor:
        """Call it before `model` runs on its own weights, since a call drops the last one's `add_loss` terms."""
        with keras.StatelessScope(list(zip(self._sources, map(tf.convert_to_tensor, self.copies), strict=True))):
            return tf.nest.map_structure(tf.stop_gradient, model(inputs, training=False))

    def update(self, tau: float | None = None) -> None:
        kit.polyak(self.copies, self._sources, self._tau if tau is None else tau)
