"""Networks with a memory: the LSTM, and running any Keras RNN cell over sequences in which episodes end."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from baselines._tensor import activations
from baselines._tensor.backend import keras, tf
from baselines._tensor.numpy_network import Mirror, layer_norm, twin_of

StatefulFunction = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

_EPSILON = 1e-5
_NORMALIZED = ("input", "recurrent", "memory")


class LstmCell(keras.layers.Layer):
    """The state is the memory, then the output. The gates are input, forget, output and candidate, in that order."""

    def __init__(self, units: int, layer_norm: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units, self.layer_norm = units, layer_norm
        self.state_size = [units, units]

    def build(self, input_shape: tuple[int, ...]) -> None:
        gates = 4 * self.units
        self.kernel = self.add_weight(shape=(input_shape[-1], gates), initializer="orthogonal")
        self.recurrent_kernel = self.add_weight(shape=(self.units, gates), initializer="orthogonal")
        self.bias = self.add_weight(shape=(gates,), initializer="zeros")
        widths = dict(zip(_NORMALIZED, (gates, gates, self.units), strict=True)) if self.layer_norm else {}
        self.gains = {name: self.add_weight(shape=(width,), initializer="ones") for name, width in widths.items()}
        self.shifts = {name: self.add_weight(shape=(width,), initializer="zeros") for name, width in widths.items()}

    def call(self, inputs: tf.Tensor, states: Sequence[tf.Tensor]) -> tuple[tf.Tensor, list[tf.Tensor]]:
        return self.advance(self.project(inputs), states)

    def project(self, inputs: tf.Tensor) -> tf.Tensor:
        """The inputs' share of the gates, which one product gives for a whole sequence."""
        return self._normalized("input", tf.matmul(inputs, self.kernel)) + self.bias

    def advance(self, projected: tf.Tensor, states: Sequence[tf.Tensor]) -> tuple[tf.Tensor, list[tf.Tensor]]:
        memory, output = states
        gates = projected + self._normalized("recurrent", tf.matmul(output, self.recurrent_kernel))
        admit, keep, emit, candidate = tf.split(gates, 4, axis=1)
        memory = tf.sigmoid(keep) * memory + tf.sigmoid(admit) * tf.tanh(candidate)
        output = tf.sigmoid(emit) * tf.tanh(self._normalized("memory", memory))
        return output, [memory, output]

    def twin(self, mirror: Mirror) -> StatefulFunction:
        """One step in NumPy, on a joined state."""
        kernel, recurrent_kernel, bias = mirror[self.kernel], mirror[self.recurrent_kernel], mirror[self.bias]
        norms = {name: (mirror[self.gains[name]], mirror[self.shifts[name]], _EPSILON) for name in self.gains}
        n, sigmoid = self.units, activations.IN_NUMPY["sigmoid"]

        def normalized(name: str, x: np.ndarray) -> np.ndarray:
            return layer_norm(x, *norms[name]) if norms else x

        def step(inputs: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            gates = normalized("input", inputs.dot(kernel)) + bias
            gates += normalized("recurrent", state[:, n:].dot(recurrent_kernel))
            opened = sigmoid(gates[:, : 3 * n])
            memory = opened[:, n : 2 * n] * state[:, :n] + opened[:, :n] * np.tanh(gates[:, 3 * n :])
            output = opened[:, 2 * n :] * np.tanh(normalized("memory", memory))
            return output, np.concatenate([memory, output], axis=1)

        return step

    def _normalized(self, name: str, x: tf.Tensor) -> tf.Tensor:
        if not self.layer_norm:
            return x
        centred = x - tf.reduce_mean(x, -1, keepdims=True)
        scale = tf.math.rsqrt(tf.reduce_mean(tf.square(centred), -1, keepdims=True) + _EPSILON)
        return centred * scale * self.gains[name] + self.shifts[name]


def as_cell(layer: Any) -> Any:
    """`layer` if it is an RNN cell, the cell of an RNN layer, or else None."""
    cell = layer.cell if isinstance(layer, keras.layers.RNN) else layer
    return cell if isinstance(cell, keras.Layer) and hasattr(cell, "state_size") else None


class Recurrent:
    """A Keras model and the cell that follows it. The cell's states are joined into one row, which starts as zeros."""

    def __init__(self, torso: Any, cell: Any) -> None:
        self.torso, self.cell, self.layers = torso, cell, [torso, cell]
        self._widths = [int(width) for width in tf.nest.flatten(cell.state_size)]
        self.state_width = sum(self._widths)
        if not cell.built:
            cell.build(torso.output_shape)
        trial, _ = self._step(self._project(tf.zeros((1, torso.output_shape[-1]))), tf.zeros((1, self.state_width)))
        self.output_shape = (None, trial.shape[-1])

    @property
    def weights(self) -> list[Any]:
        return [*self.torso.weights, *self.cell.weights]

    def unroll(
        self, inputs: tf.Tensor, state: tf.Tensor, starts: Any, training: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The features, and the state after each row.

        `state` has a row for each sequence. `inputs` holds the first step of each, then the second, and so on. The
        state is cleared before a row for which `starts` is true. With None for those, each sequence has one step.
        """
        projected = self._project(self.torso(inputs, training=training))
        if starts is None:
            return self._step(projected, state)
        sequences = state.shape[0] or tf.shape(state)[0]
        by_step = tf.reshape(projected, (-1, sequences, projected.shape[-1]))
        kept = tf.reshape(1 - tf.cast(starts, tf.float32), (-1, sequences, 1))
        # Weights that were read inside the loop would be copied at every step, for the gradient.
        with keras.StatelessScope([(weight, tf.convert_to_tensor(weight.value)) for weight in self.cell.weights]):
            features, states = tf.scan(
                lambda carried, step: self._step(step[0], carried[1] * step[1]),
                (by_step, kept),
                (tf.zeros((sequences, self.output_shape[-1])), tf.convert_to_tensor(state)),
                parallel_iterations=1,
            )
        return tf.reshape(features, (-1, self.output_shape[-1])), tf.reshape(states, (-1, self.state_width))

    def twin(self, before: Any, after: Any, input_shape: tuple[int, ...], mirror: Mirror) -> StatefulFunction | None:
        """One step in NumPy, between two further layers. None if NumPy can't do that."""
        if type(self.cell) is not LstmCell:
            return None
        torso, cell = twin_of([before, self.torso], input_shape, mirror), self.cell.twin(mirror)
        head = twin_of([after], self.output_shape[1:], mirror)
        if torso is None or head is None:
            return None

        def step(inputs: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            features, state = cell(torso(inputs), state)
            return head(features), state

        return step

    def _project(self, features: tf.Tensor) -> tf.Tensor:
        return self.cell.project(features) if type(self.cell) is LstmCell else features

    def _step(self, projected: tf.Tensor, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        parts = tf.split(state, self._widths, axis=1)
        if type(self.cell) is LstmCell:
            output, parts = self.cell.advance(projected, parts)
        else:
            is_nested = tf.nest.is_nested(self.cell.state_size)
            states = tf.nest.pack_sequence_as(self.cell.state_size, parts) if is_nested else parts
            output, parts = self.cell(projected, states, training=False)
        return tf.cast(output, tf.float32), tf.cast(tf.concat(tf.nest.flatten(parts), axis=1), tf.float32)


def state_width(network: Any) -> int:
    return network.state_width if isinstance(network, Recurrent) else 0


def apply_network(
    network: Any, inputs: tf.Tensor, state: Any, starts: Any, training: bool = False
) -> tuple[tf.Tensor, list[tf.Tensor]]:
    """The features of a network of either kind, and a list with the states after each row if it has any."""
    if not isinstance(network, Recurrent):
        return network(inputs, training=training), []
    features, states = network.unroll(inputs, state, starts, training)
    return features, [states]
