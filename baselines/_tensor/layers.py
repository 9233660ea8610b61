"""The few Keras layers that Keras lacks."""

from typing import Any

import numpy as np

from baselines._tensor.backend import keras, tf

_LIMIT = 5.0


def orthogonal_dense(units: int, gain: float, *, bias: float = 0.0, activation: Any = None) -> Any:
    return keras.layers.Dense(
        units,
        activation,
        kernel_initializer=keras.initializers.Orthogonal(gain),
        bias_initializer=keras.initializers.Constant(bias),
    )


class ChannelBias(keras.layers.Layer):
    """A convolution's bias, stored with the shape (channels,) or (1, channels, 1, 1)."""

    def __init__(self, one_dim: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.one_dim = one_dim

    def build(self, input_shape: tuple[int, ...]) -> None:
        shape = (input_shape[-1],) if self.one_dim else (1, input_shape[-1], 1, 1)
        self.bias = self.add_weight(shape=shape, initializer="zeros", name="bias")

    def call(self, images: tf.Tensor) -> tf.Tensor:
        return tf.nn.bias_add(images, tf.reshape(self.bias, [-1]))

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape


class Standardize(keras.layers.Layer):
    """Standardises by a mean and a deviation that are set from outside, and clips. A row's first `pixels` pass."""

    def __init__(self, pixels: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.pixels = pixels

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.limit: Any = np.float32(_LIMIT)
        if self.pixels:
            self.limit = np.where(np.arange(input_shape[1]) < self.pixels, np.inf, _LIMIT).astype(np.float32)
        self.mean = self.add_weight(shape=input_shape[1:], initializer="zeros", trainable=False, name="mean")
        self.std = self.add_weight(shape=input_shape[1:], initializer="ones", trainable=False, name="std")

    def adopt(self, mean: Any, std: Any) -> None:
        """The statistics of all but the pixels."""
        if self.pixels:
            mean, std = tf.pad(mean, [[self.pixels, 0]]), tf.pad(std, [[self.pixels, 0]], constant_values=1)
        self.mean.value.assign(tf.cast(mean, tf.float32))
        self.std.value.assign(tf.cast(std, tf.float32))

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return tf.clip_by_value((inputs - self.mean) / self.std, -self.limit, self.limit)


class BatchRenormalization(keras.layers.BatchNormalization):
    """Batch normalisation whose training mode is corrected towards its moving statistics (Ioffe, 2017).

    The correction starts after `warm_up` calls in that mode.
    """

    def __init__(self, warm_up: int = 100_000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.warm_up = warm_up

    def build(self, input_shape: tuple[int, ...]) -> None:
        super().build(input_shape)
        self.calls = self.add_weight(shape=(), initializer="zeros", trainable=False, name="calls")

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        moving_std = tf.sqrt(self.moving_variance + self.epsilon)
        if not training:
            return (inputs - self.moving_mean) * (self.gamma / moving_std) + self.beta
        mean, variance = tf.nn.moments(inputs, list(range(len(inputs.shape) - 1)))
        std, is_warm = tf.sqrt(variance + self.epsilon), self.calls >= self.warm_up
        stretch = tf.stop_gradient(tf.where(is_warm, tf.clip_by_value(std / moving_std, 1 / 3, 3), 1.0))
        shift = tf.stop_gradient(
            tf.where(is_warm, tf.clip_by_value((mean - self.moving_mean) / moving_std, -5, 5), 0.0)
        )
        self.moving_mean.assign_add((1 - self.momentum) * (mean - self.moving_mean))
        self.moving_variance.assign_add((1 - self.momentum) * (variance - self.moving_variance))
        self.calls.assign_add(1)
        return (inputs - mean) * (self.gamma * stretch / std) + (self.gamma * shift + self.beta)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"warm_up": self.warm_up}


class QuickDropout(keras.layers.Dropout):
    """Its masks are a hash of each unit's place. On a CPU, TensorFlow's generator costs more than a dense layer."""

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        if not training:
            return inputs
        seed, calls = tf.unstack(tf.cast(self.seed_generator.next(), tf.uint32))
        places = tf.reshape(tf.cast(tf.range(tf.size(inputs)), tf.uint32), tf.shape(inputs))
        bits = _hashed(places + _hashed(calls + _hashed(seed)))
        is_kept = tf.cast(tf.bitwise.right_shift(bits, 8), tf.int32) >= round(self.rate * 2**24)
        return inputs * tf.cast(is_kept, inputs.dtype) * (1 / (1 - self.rate))


def _hashed(numbers: tf.Tensor) -> tf.Tensor:
    """With the shifts and factors of MurmurHash3's last stage."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        numbers = tf.bitwise.bitwise_xor(numbers, tf.bitwise.right_shift(numbers, shift)) * factor
    return numbers
