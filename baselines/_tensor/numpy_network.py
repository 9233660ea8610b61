"""A chain of dense layers as NumPy calls, which for one observation is over ten times quicker than TensorFlow."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from baselines._tensor import activations
from baselines._tensor.backend import keras
from baselines._tensor.layers import Standardize

ArrayFunction = Callable[[np.ndarray], np.ndarray]


class _NoTwinError(Exception):
    pass


def has_numpy_twin(layers: Sequence[Any], input_shape: tuple[int, ...]) -> bool:
    """Whether `snapshot` gives what `layers` give, applied in order. A trial shows a layer that is used twice."""
    try:
        twin = snapshot(layers, input_shape)
        trial = expected = np.random.default_rng(0).standard_normal((2, *input_shape), np.float32)
        for layer in layers:
            expected = layer(expected)
        expected = np.asarray(expected)
        return bool(np.abs(twin(trial) - expected).max() <= 1e-3 * np.abs(expected).max())
    except (_NoTwinError, ValueError):
        return False


def snapshot(layers: Sequence[Any], input_shape: tuple[int, ...]) -> ArrayFunction:
    """`layers` as they are now, applied in order to a batch."""
    steps = [step for layer in layers for step in _steps(layer)]
    if len(input_shape) == 1:
        steps = [step for step in steps if step is not _flatten]

    def forward(x: np.ndarray) -> np.ndarray:
        for step in steps:
            if type(step) is tuple:  # a dense layer, which is too quick to pay for a call of its own
                x = x.dot(step[0])
                x += step[1]
            else:
                x = step(x)
        return x

    return forward


def _steps(layer: Any) -> Iterator[Any]:
    """Functions of an array, and a (kernel, bias) pair for each dense layer."""
    kind = type(layer)
    if kind is keras.Sequential or kind.__name__ == "Functional":
        for inner in layer.layers if kind is keras.Sequential else layer.operations:
            yield from _steps(inner)
    elif kind is keras.layers.Flatten:
        yield _flatten
    elif kind is keras.layers.Dense:
        bias = layer.bias.numpy() if layer.use_bias else np.zeros(layer.units, np.float32)
        yield np.asarray(layer.kernel), bias[None]  # adding arrays of one rank skips NumPy's broadcasting set-up
        yield from _activation(layer.activation)
    elif kind is keras.layers.Activation:
        yield from _activation(layer.activation)
    elif kind is keras.layers.LayerNormalization and layer.scale and layer.center:
        yield _layer_norm(np.array(layer.gamma), np.array(layer.beta), layer.epsilon)
    elif kind is Standardize:
        mean, std = np.array(layer.mean), np.array(layer.std)
        yield lambda x: np.minimum(np.maximum((x - mean) / std, -Standardize.limit), Standardize.limit)
    elif kind not in (keras.layers.InputLayer, keras.layers.Dropout, keras.layers.Identity):
        raise _NoTwinError


def _flatten(x: np.ndarray) -> np.ndarray:
    return x.reshape(len(x), -1)


def _activation(function: Any) -> Iterator[ArrayFunction]:
    name = activations.by_name(function)
    if name != "linear":
        if name not in activations.IN_NUMPY:
            raise _NoTwinError
        yield activations.IN_NUMPY[name]


def _layer_norm(gain: np.ndarray, bias: np.ndarray, epsilon: float) -> ArrayFunction:
    def normalize(x: np.ndarray) -> np.ndarray:
        centred = x - np.add.reduce(x, -1, keepdims=True) / x.shape[-1]
        variance = np.add.reduce(centred * centred, -1, keepdims=True) / x.shape[-1]
        return centred / np.sqrt(variance + epsilon) * gain + bias

    return normalize
