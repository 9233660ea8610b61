"""A torso, an LSTM that also gets the previous action, and the streams of a Q-network."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines._tensor.backend import keras, tf
from baselines._tensor.numpy_network import Mirror, twin_of
from baselines._tensor.recurrent import LstmCell, Recurrent, StatefulFunction
from baselines.deepq._network import QNetwork

_LONGEST_FIRST_SPAN = 40  # steps for which a unit of an untrained LSTM remembers


class RecurrentQNetwork:
    """A memory is the LSTM's state. A state is a memory and then the previous action, one-hot or zeros for none."""

    noise_size = 0

    def __init__(self, torso: Any, num_actions: int, nlstm: int, hiddens: Sequence[int], dueling: bool) -> None:
        self.torso, self.num_actions = torso, num_actions
        self._core = Recurrent(_unchanged(torso.output_shape[-1] + num_actions), LstmCell(nlstm))
        self._head = QNetwork(_unchanged(nlstm), num_actions, hiddens, dueling)
        self.memory_width = self._core.state_width
        self.parts = self._head.parts | {"torso": torso, "lstm": self._core.cell}
        # With forget biases of 0, a memory would halve at each step, and a distant cue would get no gradient.
        biases = np.zeros((4, nlstm), np.float32)
        biases[1] = np.log(np.linspace(1, _LONGEST_FIRST_SPAN, nlstm))
        self._core.cell.bias.assign(biases.ravel())

    @property
    def weights(self) -> list[Any]:
        return [weight for part in self.parts.values() for weight in part.weights]

    def __call__(self, inputs: tf.Tensor, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """One step: rescaled Q-values and the next memory."""
        width = self.memory_width
        features, memory = self._core.unroll(self._joined(inputs, state[:, width:]), state[:, :width], None)
        return self._head.outputs(features), memory

    def unroll(
        self, inputs: tf.Tensor, previous_actions: tf.Tensor, starts: tf.Tensor, memory: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """For sequences [time, sequence, ...]: the LSTM's outputs in that layout, and its last memory."""
        rows = tf.reshape(inputs, (math.prod(starts.shape), *inputs.shape[2:]))
        joined = self._joined(rows, tf.one_hot(tf.reshape(previous_actions, [-1]), self.num_actions))
        features, memories = self._core.unroll(joined, memory, starts)
        return tf.reshape(features, (*starts.shape, -1)), memories[-memory.shape[0] :]

    def q_values(self, features: tf.Tensor) -> tf.Tensor:
        """Rescaled, from what `unroll` gives."""
        rows = self._head.outputs(tf.reshape(features, (-1, features.shape[-1])))
        return tf.reshape(rows, (*features.shape[:2], self.num_actions))

    def advantages_in_numpy(self, mirror: Mirror) -> StatefulFunction | None:
        """A call without the state's stream, which adds the same to all actions. None if NumPy can't run the torso."""
        core, width = self._core, self.memory_width
        torso = twin_of([self.torso], self.torso.input_shape[1:], mirror)
        rest = torso and core.twin(core.torso, self._head.action_stream, core.torso.input_shape[1:], mirror)
        if torso is None or rest is None:
            return None
        return lambda inputs, state: rest(np.concatenate([torso(inputs), state[:, width:]], axis=1), state[:, :width])

    def _joined(self, inputs: tf.Tensor, previous_actions: tf.Tensor) -> tf.Tensor:
        return tf.concat([self.torso(tf.cast(inputs, tf.float32), training=False), previous_actions], axis=1)


def _unchanged(width: int) -> Any:
    return keras.Sequential([keras.Input((width,)), keras.layers.Identity()])
