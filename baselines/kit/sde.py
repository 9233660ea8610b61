"""Generalised state-dependent exploration for a squashed Gaussian policy (Raffin et al., 2021, arXiv:2005.05719).

Before the tanh, a sample is mean + features @ E. The features are the network's and a constant 1, so that no state
goes unexplored. Each env keeps its matrix E ~ N(0, sigma²) for a while, which makes its noise a smooth function of
the state. For one state that is a Gaussian, so a gradient step that draws a new E for each row is plain SAC's.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from baselines._entrance.spec import EnvSpec
from baselines._storage.state_file import State
from baselines._tensor.backend import keras, tf
from baselines._tensor.numpy_network import Mirror, twin_of
from baselines.kit.policies import SquashedGaussianPolicy

_START_LOG_SIGMA = -3.0
_MOST_MEAN = 2.0
_LEAST_VARIANCE = 1e-6


class SdeHead(keras.layers.Layer):
    """From features to the means of `size` actions, and then the logarithms of their standard deviations."""

    def __init__(self, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = size

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.kernel = self.add_weight(shape=(input_shape[1], self.size), initializer="glorot_uniform")
        self.bias = self.add_weight(shape=(self.size,), initializer="zeros")
        start = keras.initializers.Constant(_START_LOG_SIGMA)
        self.log_sigma = self.add_weight(shape=(input_shape[1] + 1, self.size), initializer=start)

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return _gaussian(keras.ops, features, self.kernel, self.bias, self.log_sigma)


def _gaussian(ops: Any, features: Any, kernel: Any, bias: Any, log_sigma: Any) -> Any:
    squares = ops.exp(2 * log_sigma)
    variance = ops.matmul(features * features, squares[:-1]) + squares[-1] + _LEAST_VARIANCE
    means = ops.clip(ops.matmul(features, kernel) + bias, -_MOST_MEAN, _MOST_MEAN)
    return ops.concatenate([means, 0.5 * ops.log(variance)], axis=1)


def _outputs(ops: Any, features: Any, kernel: Any, bias: Any, log_sigma: Any) -> Any:
    ones = ops.ones_like(features[:, :1])
    gains = ops.concatenate([features, ones], axis=1)[:, :, None] * ops.exp(log_sigma)
    flat_gains = ops.reshape(gains, (-1, log_sigma.shape[0] * log_sigma.shape[1]))
    return ops.concatenate([_gaussian(ops, features, kernel, bias, log_sigma), flat_gains], axis=1)


class SquashedSdePolicy(SquashedGaussianPolicy):
    """For an actor that ends in an `SdeHead`. Its outputs go on with each feature times each of its sigmas."""

    def __init__(self, spec: EnvSpec, *layers: Any, critics: Callable[..., Any] | None = None) -> None:
        super().__init__(spec, *layers, critics=critics)
        torso, self._head = layers[-1].layers
        self._torso = [*layers[:-1], torso]
        self.noise_shape = tuple(self._head.log_sigma.shape)

    def forward(self, obs: tf.Tensor, state: Any = None) -> Any:
        features = functools.reduce(lambda x, layer: layer(x, training=False), self._torso, tf.cast(obs, tf.float32))
        return _outputs(keras.ops, features, *self._head.weights)

    def in_numpy(self, mirror: Mirror) -> Callable[..., Any] | None:
        torso = twin_of(self._torso, self.spec.observations.shape, mirror)
        weights = [mirror[weight] for weight in self._head.weights]
        return torso and (lambda obs: _outputs(np, torso(obs), *weights))


class HeldNoise:
    """Explores with a `SquashedSdePolicy`, and draws each env's matrix anew after `period` steps. Track it."""

    def __init__(self, policy: SquashedSdePolicy, rng: np.random.Generator, period: int) -> None:
        self._policy, self._rng, self._period = policy, rng, period
        self._normals, self._steps_left = np.zeros(0, np.float32), 0

    def act(self, obs: np.ndarray) -> np.ndarray:
        if not self._steps_left:
            self._normals = self._rng.standard_normal((len(obs), *self._policy.noise_shape), np.float32)
            self._steps_left = self._period
        self._steps_left -= 1
        outputs, size = self._policy.outputs(obs), self._policy.actions.size
        noise = (outputs[:, 2 * size :].reshape(self._normals.shape) * self._normals).sum(axis=1)
        return np.tanh(outputs[:, :size] + noise)

    def get_state(self) -> State:
        return {"normals": self._normals, "steps_left": self._steps_left}

    def set_state(self, state: State) -> None:
        self._normals, self._steps_left = state["normals"], state["steps_left"]
