"""A chain of dense layers as NumPy calls, which for one observation is over ten times quicker than TensorFlow."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from baselines._kernels import kernels
from baselines._kernels.plain import LINEAR, RELU, TANH
from baselines._tensor import activations
from baselines._tensor.backend import keras, tf
from baselines._tensor.layers import BatchRenormalization, Standardize
from baselines._tensor.parts import variable_of
from baselines._tensor.weight_vector import WeightVector

ArrayFunction = Callable[[np.ndarray], np.ndarray]
_BATCH_NORMS = keras.layers.BatchNormalization, BatchRenormalization
_IN_KERNEL = {activations.IN_NUMPY["relu"]: RELU, activations.IN_NUMPY["tanh"]: TANH}


class _NoTwinError(Exception):
    pass


class Mirror:
    """NumPy copies of some layers' weights. They are views of one array, so one call renews them all."""

    def __init__(self, layers: Sequence[Any]) -> None:
        self._vector = WeightVector(*layers)
        sizes = [math.prod(variable.shape) for variable in self._vector.variables]
        self.flat = np.zeros(sum(sizes), np.float32)
        self._views = {
            id(variable): self.flat[end - size : end].reshape(variable.shape)
            for variable, size, end in zip(self._vector.variables, sizes, itertools.accumulate(sizes), strict=True)
        }
        self.is_renewed = False
        """Whether an update has handed over its weights since this was last set to False."""

    def __getitem__(self, weight: Any) -> np.ndarray:
        return self._views[id(variable_of(weight))]

    def tensor(self) -> tf.Tensor:
        """What belongs in `flat`. An update that returns this saves the call that `refresh` makes."""
        return self._vector.tensor()

    def refresh(self) -> None:
        self.flat[:] = self._vector.read()

    def take(self, weights: np.ndarray) -> None:
        self.flat[:], self.is_renewed = weights, True


def twin_of(layers: Sequence[Any], input_shape: tuple[int, ...], mirror: Mirror) -> ArrayFunction | None:
    """`layers` applied in order to a batch, with the weights in `mirror`. None if NumPy can't do that."""
    try:
        twin = _chain([step for layer in layers for step in _steps(layer, mirror)], input_shape)
        mirror.refresh()
        # A trial shows a layer that is used twice.
        trial = expected = np.random.default_rng(0).standard_normal((2, *input_shape), np.float32)
        for layer in layers:
            expected = layer(expected)
        expected = np.asarray(expected)
        return twin if np.abs(twin(trial) - expected).max() <= 1e-3 * np.abs(expected).max() else None
    except (_NoTwinError, ValueError):
        return None


def _chain(steps: list[Any], input_shape: tuple[int, ...]) -> ArrayFunction:
    if len(input_shape) == 1:
        steps = [step for step in steps if step is not _flatten]

    # Dense layers that follow each other are one call, with their usual activations.
    stages: list[Any] = []
    for step in steps:
        layers = stages[-1] if stages and type(stages[-1]) is list else None
        if type(step) is tuple and layers:
            layers.append((*step, LINEAR))
        elif layers and layers[-1][2] == LINEAR and step in _IN_KERNEL:
            layers[-1] = (*layers[-1][:2], _IN_KERNEL[step])
        else:
            stages.append([(*step, LINEAR)] if type(step) is tuple else step)
    functions = [functools.partial(kernels.dense_chain, tuple(x)) if type(x) is list else x for x in stages]

    def forward(x: np.ndarray) -> np.ndarray:
        for function in functions:
            x = function(x)
        return x

    return functions[0] if len(functions) == 1 else forward


def _steps(layer: Any, mirror: Mirror) -> Iterator[Any]:
    """Functions of an array, and a (kernel, bias) pair for each dense layer."""
    kind = type(layer)
    if getattr(layer, "compute_dtype", "float32") != "float32":
        raise _NoTwinError
    if kind.__name__ == "Functional" and any(type(inner) is keras.layers.Add for inner in layer.operations):
        yield from _residual_steps(layer.operations, mirror)
    elif kind is keras.Sequential or kind.__name__ == "Functional":
        for inner in layer.layers if kind is keras.Sequential else layer.operations:
            yield from _steps(inner, mirror)
    elif kind is keras.layers.Flatten:
        yield _flatten
    elif kind is keras.layers.Dense and isinstance(layer.kernel, keras.Variable):
        bias = mirror[layer.bias] if layer.use_bias else np.zeros(layer.units, np.float32)
        yield mirror[layer.kernel], bias[None]  # adding arrays of one rank skips NumPy's broadcasting set-up
        yield from _activation(layer.activation)
    elif kind is keras.layers.Activation:
        yield from _activation(layer.activation)
    elif kind is keras.layers.LayerNormalization and layer.scale and layer.center:
        yield functools.partial(layer_norm, gain=mirror[layer.gamma], bias=mirror[layer.beta], epsilon=layer.epsilon)
    elif kind in _BATCH_NORMS and layer.scale and layer.center and layer.axis == -1:
        gain, shift, average, variance = (
            mirror[w] for w in (layer.gamma, layer.beta, layer.moving_mean, layer.moving_variance)
        )
        yield lambda x: (x - average) * (gain / np.sqrt(variance + layer.epsilon)) + shift
    elif kind is keras.layers.Rescaling:
        scale, offset = (np.asarray(x, np.float32) for x in (layer.scale, layer.offset))
        yield lambda x: x * scale + offset
    elif kind is Standardize:
        mean, std, limit = mirror[layer.mean], mirror[layer.std], layer.limit
        yield lambda x: np.minimum(np.maximum((x - mean) / std, -limit), limit)
    elif kind not in (keras.layers.InputLayer, keras.layers.Dropout, keras.layers.Identity):
        raise _NoTwinError


def _residual_steps(layers: Sequence[Any], mirror: Mirror) -> Iterator[Any]:
    """For a chain in which each Add joins a stretch of the chain with that stretch's input."""
    steps: list[Any] = []
    after: dict[int, int] = {}
    for layer in layers:
        if type(layer) is keras.layers.Add:
            start = min(after.get(id(tensor._keras_history.operation), 0) for tensor in layer.input)
            branch = _chain(steps[start:], ())
            steps[start:] = [lambda x, branch=branch: x + branch(x)]
        else:
            steps += _steps(layer, mirror)
        after[id(layer)] = len(steps)
    yield from steps


def _flatten(x: np.ndarray) -> np.ndarray:
    return x.reshape(len(x), -1)


def _activation(function: Any) -> Iterator[ArrayFunction]:
    name = activations.by_name(function)
    if name != "linear":
        if name not in activations.IN_NUMPY:
            raise _NoTwinError
        yield activations.IN_NUMPY[name]


def layer_norm(x: np.ndarray, gain: np.ndarray, bias: np.ndarray, epsilon: float) -> np.ndarray:
    centred = x - np.add.reduce(x, -1, keepdims=True) / x.shape[-1]
    variance = np.add.reduce(centred * centred, -1, keepdims=True) / x.shape[-1]
    return centred / np.sqrt(variance + epsilon) * gain + bias
