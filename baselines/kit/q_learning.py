"""The parts of Q-learning for Discrete actions: the network, the epsilon-greedy policy, and indexing by action."""

import copy
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar

import numpy as np

from baselines._entrance.spec import EnvSpec
from baselines._envs.exploration import epsilon_greedy
from baselines._storage.state_file import State
from baselines._tensor.backend import keras, tf
from baselines._tensor.compilation import compile_for_any_batch
from baselines._tensor.numpy_network import Mirror, twin_of
from baselines._tensor.weight_budget import expect_copies, expect_layers
from baselines.kit.networks import polyak
from baselines.kit.policies import Policy, masked

T = TypeVar("T")


def best_allowed(q_values: tf.Tensor, mask: tf.Tensor | None) -> tf.Tensor:
    """Each row's action with the highest value, among those that `mask` allows."""
    if mask is not None:
        q_values = tf.where(mask, q_values, float("-inf"))
    return tf.argmax(q_values, axis=1, output_type=tf.int32)


def at_actions(outputs: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
    """Each row's entry for its action: from [row, action] to [row], or from [row, action, k] to [row, k]."""
    chosen = tf.one_hot(actions, outputs.shape[1])
    return tf.reduce_sum(outputs * (chosen if len(outputs.shape) == 2 else chosen[:, :, None]), axis=1)


def online_and_target(make: Callable[[], T], torsos: int = 1) -> tuple[T, T]:
    """Two results of `make`, of which the second starts with the weights of the first. Each has so many `torsos`."""
    expect_copies(2 * torsos)
    online, target = make(), make()
    polyak(target, online)
    return online, target


class QNetwork:
    """A torso, and one stream of dense layers or the duelling two of Wang et al. (2016, arXiv:1511.06581).

    The methods compute with `ops`, which is `keras.ops`, or NumPy in the twin that `in_numpy` gives. A subclass may
    hold further layers as attributes.

    Args:
        torso: A Keras model that gives flat features.
        num_actions: See `action_count`.
        hiddens: The sizes of the ReLU layers in each stream.
        dueling: Whether a second stream gives the state's value, and the first only the actions' advantages.
        layer_norm: Whether to normalise the streams' hidden layers.
        noisy_sigma: Makes the streams noisy (Fortunato et al., 2018, arXiv:1706.10295), with learned deviations that
            start at this over the root of a layer's inputs.
        shape: That of the outputs for each action. A subclass that sets it also says how a call averages them.
    """

    def __init__(
        self,
        torso: Any,
        num_actions: int,
        hiddens: Sequence[int],
        dueling: bool,
        layer_norm: bool = False,
        noisy_sigma: float | None = None,
        shape: tuple[int, ...] = (),
    ) -> None:
        def stream(outputs: int) -> Any:
            return _stream([torso.output_shape[-1], *hiddens, outputs], layer_norm, noisy_sigma)

        self.torso = torso
        self.action_value = stream(num_actions * math.prod(shape))
        self.state_value = stream(math.prod(shape)) if dueling else None
        self.num_actions, self.shape = num_actions, shape
        self.ops: Any = keras.ops
        self._torso_twin: Callable[[np.ndarray], np.ndarray] | None = None
        self._make_passes(None)

    def __call__(self, obs: Any, noise: Any = None, training: bool = False) -> Any:
        """Q-values, [row, action], for a tensor or a `keras.Input`. Without `noise`, noisy layers use their means."""
        return self.outputs(self.features(obs, training), noise)

    def features(self, obs: Any, training: bool = False) -> Any:
        if self._torso_twin:
            return self._torso_twin(obs)
        return self.torso(keras.ops.cast(obs, "float32"), training=training)

    def outputs(self, features: Any, noise: Any = None) -> Any:
        """[row, action, *shape]. `noise` has one row, or one for each of `features`."""
        ops = self.ops
        scores = ops.reshape(self._of_actions(features, noise), (-1, self.num_actions, *self.shape))
        if self._of_state is None:
            return scores
        values = ops.reshape(self._of_state(features, noise), (-1, 1, *self.shape))
        return values + scores - ops.mean(scores, axis=1, keepdims=True)

    def draw_noise(self, rng: np.random.Generator, *shape: int) -> np.ndarray | None:
        """Factorised noise, [*shape, noise_size], or None if no layer is noisy."""
        if not self.noise_size:
            return None
        gaussian = rng.standard_normal((*shape, self.noise_size), np.float32)
        return np.copysign(np.sqrt(np.abs(gaussian)), gaussian)

    def in_numpy(self, mirror: Mirror) -> Self | None:
        """This network for arrays, with the weights in `mirror`. None if NumPy can't run the torso."""
        torso = twin_of([self.torso], self.torso.input_shape[1:], mirror)
        if torso is None:
            return None
        twin = copy.copy(self)
        twin._torso_twin, twin.ops = torso, np
        twin._make_passes(mirror)
        return twin

    def _make_passes(self, mirror: Mirror | None) -> None:
        self._of_actions = _Pass(self.action_value, 0, mirror)
        self._of_state = None if self.state_value is None else _Pass(self.state_value, self._of_actions.end, mirror)
        self.noise_size = (self._of_state or self._of_actions).end


class QPolicy(Policy):
    """Takes the best action of a `QNetwork`, or when it explores a random one at the rate `epsilon`.

    Noisy layers then have their noise too. The model's file keeps `epsilon`, which the training loop sets. The
    state's stream adds the same to all actions, so a plain network's `outputs` leave it out unless they are `whole`.
    """

    def __init__(self, spec: EnvSpec, online: Any, whole: bool = False) -> None:
        self._is_chain = type(online) is QNetwork and not (online.noise_size or whole)
        super().__init__(spec, [online.torso, online.action_value] if self._is_chain else [online])
        self.online, self.epsilon = online, 0.0

    def explore(self, obs: np.ndarray, rng: np.random.Generator, mask: Any, epsilon: Any) -> np.ndarray:
        """`act` at another rate, or at one for each row, such as `epsilon ** rate_powers(...)`."""
        scores = self.exploring(self.outputs, rng)(obs)
        return epsilon_greedy(masked(scores, mask), epsilon, rng)

    def forward(self, obs: tf.Tensor, state: Any = None) -> Any:
        """The second argument goes to the network. For a noisy one it is the noise."""
        return super().forward(obs) if self._is_chain else self.online(obs, state)

    def in_numpy(self, mirror: Mirror) -> Callable[..., Any] | None:
        if self._is_chain:
            return twin_of(self.layers, self.spec.observations.shape, mirror)
        return self.online.in_numpy(mirror)

    def choose(self, outputs: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        return outputs.argmax(axis=1) if rng is None else epsilon_greedy(outputs, self.epsilon, rng)

    def exploring(self, outputs: Callable[..., Any], rng: np.random.Generator) -> Callable[..., Any]:
        if not self.online.noise_size:
            return outputs
        return lambda obs: outputs(obs, self.online.draw_noise(rng, len(obs)))

    def q_values(self, obs: np.ndarray, state: Any = None) -> np.ndarray:
        """[row, action], for encoded observations. Noisy layers use their means."""
        return self._graph_q_values(obs)

    def inspect(self, obs: np.ndarray, samples: Any, state: Any, mask: Any) -> dict[str, Any]:
        q_values = self.q_values(obs, state)
        return {"q_values": q_values, "value": masked(q_values, mask).max(axis=1)}

    def get_state(self) -> State:
        return {"epsilon": self.epsilon}

    def set_state(self, state: State) -> None:
        self.epsilon = state["epsilon"]

    @functools.cached_property
    def graph_outputs(self) -> Callable[..., Any]:
        second = tf.TensorSpec((None, self.state_width or self.online.noise_size))
        return compile_for_any_batch(self.forward, self.obs_spec, second)

    @functools.cached_property
    def _graph_q_values(self) -> Callable[..., Any]:
        return compile_for_any_batch(self.online, self.obs_spec) if self._is_chain else self.graph_outputs


class _NoisyDense(keras.layers.Layer):
    """The means and deviations of a dense layer's weights. A call uses the means alone; `_Pass` adds the noise."""

    def __init__(self, units: int, sigma: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units, self.sigma = units, sigma

    def build(self, input_shape: tuple[int, ...]) -> None:
        bound = 1 / math.sqrt(input_shape[-1])
        kernel, bias = (keras.initializers.RandomUniform(-bound, bound) for _ in range(2))
        self.mean = keras.layers.Dense(self.units, kernel_initializer=kernel, bias_initializer=bias)
        self.mean.build(input_shape)
        sigma = keras.initializers.Constant(self.sigma * bound)
        self.kernel_sigma = self.add_weight(shape=(input_shape[-1], self.units), initializer=sigma, name="kernel_sigma")
        self.bias_sigma = self.add_weight(shape=(self.units,), initializer=sigma, name="bias_sigma")

    def call(self, inputs: Any) -> Any:
        return self.mean(inputs)


def _stream(widths: Sequence[int], layer_norm: bool, noisy_sigma: float | None) -> Any:
    """`widths` are those of its input, its hidden layers and its output."""

    def dense(units: int) -> Any:
        return keras.layers.Dense(units) if noisy_sigma is None else _NoisyDense(units, noisy_sigma)

    expect_layers(widths)
    layers = [keras.Input((widths[0],))]
    for units in widths[1:-1]:
        layers.append(dense(units))
        if layer_norm:
            layers.append(keras.layers.LayerNormalization(epsilon=1e-12))
        layers.append(keras.layers.Activation("relu"))
    return keras.Sequential([*layers, dense(widths[-1])])


class _Pass:
    """A stream as a function of tensors or, with a `mirror` of its weights, of arrays.

    Each noisy layer takes a column of the noise for each of its inputs, and then one for each of its outputs. The
    stream's columns are those from `start` to `end`.
    """

    def __init__(self, stream: Any, start: int, mirror: Mirror | None) -> None:
        self._steps: list[tuple[Callable[[Any], Any], Any]] = []
        self.end = start
        for layer in stream.layers:
            plain, sigmas = layer.mean if isinstance(layer, _NoisyDense) else layer, None
            if plain is not layer:
                kernel, bias = (mirror[w] if mirror else w.value for w in (layer.kernel_sigma, layer.bias_sigma))
                middle = self.end + kernel.shape[0]
                sigmas = kernel, bias, slice(self.end, middle), slice(middle, middle + layer.units)
                self.end = middle + layer.units
            twin = twin_of([plain], layer.input.shape[1:], mirror) if mirror else None
            self._steps.append((twin or plain, sigmas))

    def __call__(self, x: Any, noise: Any) -> Any:
        """The outer product of the noise, which would be as large as the kernel for each row, is never formed."""
        for plain, sigmas in self._steps:
            if sigmas is None or noise is None:
                x = plain(x)
            else:
                kernel, bias, of_inputs, of_outputs = sigmas
                # Two minus signs, because TensorFlow's graph optimiser fails on a dense layer, a sum and a ReLU.
                x = plain(x) - ((x * noise[:, of_inputs]) @ kernel + bias) * -noise[:, of_outputs]
        return x
