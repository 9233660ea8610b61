"""A torso, an LSTM that also gets the previous action and maybe its reward, and the streams of a Q-network."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from baselines import kit
from baselines.kit import keras, tf

LONGEST_FIRST_SPAN = 40  # steps for which a unit of an untrained LSTM remembers


class RecurrentQNetwork:
    """A Q-network with an LSTM, whose outputs are rescaled Q-values.

    A memory is the LSTM's state. A state is a memory and then the previous action, one-hot or zeros for none. With
    `takes_reward` that action's reward follows, in the env's units.
    """

    noise_size = 0

    def __init__(
        self, torso: Any, num_actions: int, nlstm: int, hiddens: Sequence[int], dueling: bool, takes_reward: bool
    ) -> None:
        if isinstance(torso, kit.Recurrent):
            raise kit.UsageError(
                "r2d2 adds an LSTM of its own to the network. Give only the part before it, such as mlp or cnn, and "
                "set nlstm."
            )
        self._core = kit.Recurrent(_unchanged(torso.output_shape[-1] + num_actions + takes_reward), kit.LstmCell(nlstm))
        self._head = kit.QNetwork(_unchanged(nlstm), num_actions, hiddens, dueling)
        self.torso, self.action_value, self.state_value = torso, self._head.action_value, self._head.state_value
        self.lstm, self.memory_width, self.num_actions = self._core.cell, self._core.state_width, num_actions
        self.reward_factor: Any = tf.Variable(0.0, trainable=False) if takes_reward else None
        """The LSTM gets asinh of the reward times this. It is 0 until training has seen a reward."""
        # With forget biases of 0, a memory would halve at each step, and a distant cue would get no gradient.
        biases = np.zeros((4, nlstm), np.float32)
        biases[1] = np.log(np.linspace(1, LONGEST_FIRST_SPAN, nlstm))
        self.lstm.bias.assign(biases.ravel())

    def __call__(self, obs: tf.Tensor, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """One step: rescaled Q-values and the next memory."""
        width = self.memory_width
        features, memory = self._core.unroll(self._joined(obs, state[:, width:]), state[:, :width], None)
        return self._head.outputs(features), memory

    def unroll(
        self,
        obs: tf.Tensor,
        previous_actions: tf.Tensor,
        starts: tf.Tensor,
        memory: tf.Tensor,
        previous_rewards: Any = None,
        training: bool = False,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """For sequences [time, sequence, ...]: the LSTM's outputs in that layout, and its last memory."""
        rows = tf.reshape(obs, (math.prod(starts.shape), *obs.shape[2:]))
        previous = tf.one_hot(tf.reshape(previous_actions, [-1]), self.num_actions)
        if self.reward_factor is not None:
            previous = tf.concat([previous, tf.reshape(previous_rewards, (-1, 1))], axis=1)
        features, memories = self._core.unroll(self._joined(rows, previous, training), memory, starts)
        return tf.reshape(features, (*starts.shape, -1)), memories[-memory.shape[0] :]

    def q_values(self, features: tf.Tensor) -> tf.Tensor:
        """Rescaled, from what `unroll` gives."""
        rows = self._head.outputs(tf.reshape(features, (-1, features.shape[-1])))
        return tf.reshape(rows, (*features.shape[:2], self.num_actions))

    def in_numpy(self, mirror: kit.Mirror, whole: bool = False) -> Callable[..., Any] | None:
        """A call, or None if NumPy can't run the torso. Unless `whole`, it leaves out the state's stream."""
        width, cell = self.memory_width, self.lstm.twin(mirror)
        torso = kit.twin_of([self.torso], self.torso.input_shape[1:], mirror)
        head = self._head.in_numpy(mirror) if whole else kit.twin_of([self.action_value], (self.lstm.units,), mirror)
        if torso is None or head is None:
            return None
        factor = None if self.reward_factor is None else mirror[self.reward_factor]

        def step(obs: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            joined = np.concatenate([torso(obs), state[:, width:]], axis=1)
            if factor is not None:
                joined[:, -1] = np.arcsinh(factor * joined[:, -1])
            features, memory = cell(joined, state[:, :width])
            return head(features), memory

        return step

    def _joined(self, obs: tf.Tensor, previous: tf.Tensor, training: bool = False) -> tf.Tensor:
        if self.reward_factor is not None:
            previous = tf.concat([previous[:, :-1], tf.asinh(self.reward_factor * previous[:, -1:])], axis=1)
        return tf.concat([self.torso(tf.cast(obs, tf.float32), training=training), previous], axis=1)


def _unchanged(width: int) -> Any:
    return keras.Sequential([keras.Input((width,)), keras.layers.Identity()])
