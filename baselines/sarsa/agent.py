"""Q-values that are linear in fixed features, for NumPy to learn and act with, and for TensorFlow to export."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from baselines import kit
from baselines.kit import tf

from .features import Features, Inputs
from .survey import Survey
from .traces import Pair


class LinearPolicy(kit.Policy):
    """Takes the best action. When it explores it breaks ties at random, and takes any at the rate `epsilon`.

    `table` is the NumPy copy of the weights that training changes, with the rows of one action after another's.
    """

    def __init__(self, spec: kit.EnvSpec, features: Features, num_actions: int, scale: np.ndarray) -> None:
        super().__init__(spec, [])
        self.features, self.epsilon = features, 0.0
        self.q_weights = tf.Variable(np.zeros((num_actions * features.cells, features.width)), trainable=False)
        self.scale = tf.Variable(scale, trainable=False)
        self._first_rows = features.cells * np.arange(num_actions)[:, None, None]
        self.refresh()

    def refresh(self) -> None:
        self.table, self._scale = np.array(self.q_weights.numpy()), self.scale.numpy()

    def look_up(self, obs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Q-values [row, action], the table's rows [action, row, cell], and the features' values [row, value]."""
        cells, values = self.features(obs.reshape(len(obs), -1), self._scale)
        rows = self._first_rows + cells.astype(np.int64)
        return np.einsum("arcv,rv->ra", self.table[rows], values), rows, values

    def pairs(self, obs: np.ndarray, mask: Any, rng: np.random.Generator) -> tuple[np.ndarray, Pair]:
        """Exploring actions, and the features of each with its observation."""
        q_values, rows, values = self.look_up(obs)
        actions = self.choose(q_values if mask is None else np.where(mask, q_values, -np.inf), rng)
        return actions, (rows[actions, np.arange(len(obs))], values)

    def choose(self, outputs: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        if rng is None:
            return outputs.argmax(axis=1)
        is_best = outputs == outputs.max(axis=1, keepdims=True)
        scores = np.where(outputs == -np.inf, outputs, is_best + rng.random(outputs.shape))
        return kit.epsilon_greedy(scores, self.epsilon, rng)

    def forward(self, obs: tf.Tensor, state: Any = None) -> tf.Tensor:
        flat = tf.reshape(tf.cast(obs, tf.float64), (-1, self.features.inputs.width))
        cells, values = self.features(flat, self.scale, tf)
        weights = tf.gather(self.q_weights, self._first_rows + tf.cast(cells, tf.int64))
        return tf.cast(tf.transpose(tf.reduce_sum(weights * values[:, None], axis=(2, 3))), tf.float32)

    @functools.cached_property
    def outputs(self) -> Callable[..., Any]:
        return lambda obs: self.look_up(obs)[0].astype(np.float32)

    @property
    def mirror(self) -> None:
        """Here the variables follow the NumPy copy, so the run has nothing to renew."""

    def inspect(self, obs: np.ndarray, samples: Any, state: Any, mask: Any) -> dict[str, Any]:
        q_values = self.graph_outputs(obs)
        allowed = q_values if mask is None else np.where(mask, q_values, -np.inf)
        return {"q_values": q_values, "value": allowed.max(axis=1)}

    def get_state(self) -> kit.State:
        return {"epsilon": self.epsilon}

    def set_state(self, state: kit.State) -> None:
        self.epsilon = state["epsilon"]


class Agent:
    """A table of weights that starts at 0. `learn` describes the settings."""

    shaping = ("features", "tiles", "tilings", "order")

    def __init__(
        self, spec: kit.EnvSpec, network: kit.Network, features: str, tiles: int, tilings: int, order: int | None
    ) -> None:
        num_actions, inputs = kit.action_count(spec), Inputs(spec)
        basis = Features(inputs, num_actions, tiles, tilings, order if features == "fourier" else None)
        self.survey = Survey(inputs)
        self.policy = LinearPolicy(spec, basis, num_actions, self.survey.scale())
