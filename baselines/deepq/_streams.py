"""Streams of dense layers, which may be noisy (Fortunato et al., 2018, arXiv:1706.10295)."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from baselines._tensor.backend import keras
from baselines._tensor.numpy_network import Mirror, twin_of
from baselines._tensor.weight_budget import expect_layers


class NoisyDense(keras.layers.Layer):
    """The means and deviations of a dense layer's weights. A call uses the means alone; `Pass` adds the noise."""

    def __init__(self, units: int, sigma: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units, self.sigma = units, sigma

    def build(self, input_shape: tuple[int, ...]) -> None:
        bound = 1 / math.sqrt(input_shape[-1])
        kernel, bias = (keras.initializers.RandomUniform(-bound, bound) for _ in "12")
        self.mean = keras.layers.Dense(self.units, kernel_initializer=kernel, bias_initializer=bias)
        self.mean.build(input_shape)
        sigma = keras.initializers.Constant(self.sigma * bound)
        self.kernel_sigma = self.add_weight(shape=(input_shape[-1], self.units), initializer=sigma, name="kernel_sigma")
        self.bias_sigma = self.add_weight(shape=(self.units,), initializer=sigma, name="bias_sigma")

    def call(self, inputs: Any) -> Any:
        return self.mean(inputs)


def make_stream(width: int, hiddens: Sequence[int], outputs: int, layer_norm: bool, noisy_sigma: float | None) -> Any:
    def dense(units: int) -> Any:
        return keras.layers.Dense(units) if noisy_sigma is None else NoisyDense(units, noisy_sigma)

    expect_layers([width, *hiddens, outputs])
    layers = [keras.Input((width,))]
    for units in hiddens:
        layers.append(dense(units))
        if layer_norm:
            layers.append(keras.layers.LayerNormalization(epsilon=1e-12))
        layers.append(keras.layers.Activation("relu"))
    return keras.Sequential([*layers, dense(outputs)])


def factorised_noise(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    gaussian = rng.standard_normal(shape, np.float32)
    return np.copysign(np.sqrt(np.abs(gaussian)), gaussian)


class Pass:
    """A stream as a function of tensors or, with a `mirror` of its weights, of arrays.

    Each noisy layer takes a column of the noise for each of its inputs, and then one for each of its outputs. The
    stream's columns are those from `start` to `end`.
    """

    def __init__(self, stream: Any, start: int, mirror: Mirror | None = None) -> None:
        self._steps: list[tuple[Callable[[Any], Any], Any]] = []
        self.end = start
        for layer in stream.layers:
            plain, sigmas = layer.mean if isinstance(layer, NoisyDense) else layer, None
            if plain is not layer:
                kernel, bias = (mirror[w] if mirror else w.value for w in (layer.kernel_sigma, layer.bias_sigma))
                middle = self.end + kernel.shape[0]
                sigmas = kernel, bias, slice(self.end, middle), slice(middle, middle + layer.units)
                self.end = middle + layer.units
            twin = twin_of([plain], layer.input.shape[1:], mirror) if mirror else None
            self._steps.append((twin or plain, sigmas))

    def __call__(self, x: Any, noise: Any = None) -> Any:
        """`noise` has one row, or one for each of `x`. Its outer product with the kernel is never formed."""
        for plain, sigmas in self._steps:
            if sigmas is None or noise is None:
                x = plain(x)
            else:
                kernel, bias, of_inputs, of_outputs = sigmas
                # Two minus signs, because TensorFlow's graph optimiser fails on a dense layer, a sum and a ReLU.
                x = plain(x) - ((x * noise[:, of_inputs]) @ kernel + bias) * -noise[:, of_outputs]
        return x
