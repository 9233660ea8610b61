"""What exploration bonuses share: standardised inputs, a scale for the bonus, and training on all ranks alike."""

import abc
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines._entrance.spec import EnvSpec
from baselines._storage.state_file import State
from baselines._tensor.backend import keras, tf
from baselines._tensor.compilation import Metrics, compile_for_any_batch, compile_update, prefers_xla, repeat
from baselines._tensor.layers import Standardize, orthogonal_dense
from baselines._tensor.parts import variables_of, weights_of
from baselines.common.math_util import discount
from baselines.common.running_mean_std import RunningMeanStd
from baselines.kit.networks import Network
from baselines.kit.optimizers import Adam

# Rows are taken in pieces of about this many numbers, which bounds the memory for images.
NUMBERS_AT_ONCE = 2**23


class Weights:
    """Layers that a model saves apart from its policy's, which other algorithms can then take over."""

    def __init__(self, *layers: Any) -> None:
        self.layers = layers

    def get_state(self) -> State:
        return {str(index): weight.numpy() for index, weight in enumerate(weights_of(*self.layers))}

    def set_state(self, state: State) -> None:
        for index, weight in enumerate(weights_of(*self.layers)):
            weight.assign(state[str(index)])


class DiscountedSums:
    """y[t] = rewards[t] + gamma * y[t - 1] for each env, going on through episodes and rollouts."""

    def __init__(self, envs: int) -> None:
        self.latest = np.zeros(envs)

    def __call__(self, rewards: np.ndarray, gamma: float) -> np.ndarray:
        sums = discount(np.vstack([self.latest, rewards])[::-1], gamma)[::-1]
        self.latest = sums[-1].copy()
        return sums[1:]

    def get_state(self) -> State:
        return {"sums": self.latest}

    def set_state(self, state: State) -> None:
        self.latest = np.array(state["sums"])


class Novelty(abc.ABC):
    """Networks that tell how new a step is, and the statistics of their inputs and errors. All ranks keep the same.

    A subclass makes its networks, calls `prepare`, and defines `error` and `loss`. Those two get the same columns as
    `errors` and `train`: arrays with a flat row for each step.
    """

    def __init__(self, spec: EnvSpec, width: int) -> None:
        encoder, self.spec, self.width, self.rollouts_seen = spec.observations, spec, width, 0
        self.size = math.prod(encoder.shape)
        self.obs_column = tf.TensorSpec((None, self.size), encoder.dtype)
        self._images = encoder.images or ([encoder.shape] if encoder.has_pixels else [])
        self.input_statistics, self.sum_statistics = RunningMeanStd(shape=(self.size,)), RunningMeanStd()
        self.standardize = Standardize()
        self.standardize.build(tf.TensorShape([None, self.size]))
        # The convolutional networks divide by 255, which pixels that are standardised don't need.
        self._gains = np.where(np.arange(self.size) < sum(map(math.prod, self._images)), 255, 1).astype(np.float32)

    def network(self, layers: int, inputs: int | None = None, outputs: int | None = None) -> Any:
        """New ReLU layers and a linear one. By default they take `standard` observations, each image by a cnn."""
        mlp = Network("mlp", {"num_layers": layers, "num_hidden": self.width, "activation": "relu"})
        torso = mlp.torso(self.spec, shape=(inputs or self.size,), images=() if inputs else self._images)
        return keras.Model(torso.input, orthogonal_dense(outputs or self.width, math.sqrt(2))(torso.output))

    def prepare(self, frozen: Sequence[Any], trained: Sequence[Any], columns: Sequence[tf.TensorSpec]) -> None:
        # Bare variables keep Adam whatever optimizer= says, so every file of this width has the same entries.
        self.optimizer = Adam(variables_of(*trained), epsilon=1e-5)
        self.communicator = self.optimizer.mean_over_ranks.communicator
        self._parts: dict[str, Any] = {
            "weights": Weights(*frozen, *trained),
            "optimizer": self.optimizer,
            "input_statistics": self.input_statistics,
            "sum_statistics": self.sum_statistics,
        }
        self._errors = compile_for_any_batch(self.error, *columns)
        self._train = compile_update(self._take_steps, xla=prefers_xla([*frozen, *trained], self.communicator))

    @abc.abstractmethod
    def error(self, *columns: tf.Tensor) -> tf.Tensor:
        """How new each row is."""

    @abc.abstractmethod
    def loss(self, seed: tf.Tensor, *columns: tf.Tensor) -> tuple[tf.Tensor, Metrics]:
        """That of a minibatch, and what to log. `seed` is for TensorFlow's stateless random functions."""

    def standard(self, obs: tf.Tensor) -> tf.Tensor:
        return self.standardize(tf.cast(obs, tf.float32)) * self._gains

    def observe(self, obs: np.ndarray) -> None:
        """Add a rollout's encoded observations, as flat rows, to the statistics. All ranks call this together."""
        self._pool(self.input_statistics, obs)
        self._adopt_statistics()
        self.rollouts_seen += 1

    def errors(self, *columns: np.ndarray) -> np.ndarray:
        return np.concatenate([self._errors(*piece) for piece in _in_pieces(*columns)])

    def scaled(self, errors: np.ndarray, discounted_sums: np.ndarray) -> np.ndarray:
        """The bonus: errors over the deviation of all their discounted sums so far. All ranks call this together."""
        self._pool(self.sum_statistics, discounted_sums.ravel())
        return errors / _deviation(self.sum_statistics)

    def mean(self, bonus: np.ndarray) -> float:
        """Over all ranks, which call this together."""
        return sum(self.communicator.gather(float(bonus.mean()))) / self.communicator.size

    def train(self, columns: tuple[np.ndarray, ...], minibatches: np.ndarray, lr: float, seed: int = 0) -> Metrics:
        """A step for each row of indices in `minibatches`. It gives the mean metrics."""
        return self._train(columns, minibatches, lr, seed)

    def get_state(self) -> State:
        return {"rollouts_seen": self.rollouts_seen, **{name: part.get_state() for name, part in self._parts.items()}}

    def set_state(self, state: State) -> None:
        self.rollouts_seen = state["rollouts_seen"]
        for name, part in self._parts.items():
            part.set_state(state[name])
        self._adopt_statistics()

    def _take_steps(self, columns: tuple[tf.Tensor, ...], minibatches: tf.Tensor, lr: Any, seed: Any) -> Metrics:
        def take_step(index: tf.Tensor) -> Metrics:
            rows = tf.gather(minibatches, index)
            with tf.GradientTape() as tape:
                loss, metrics = self.loss(tf.stack([seed, index]), *(tf.gather(column, rows) for column in columns))
            return self.optimizer.minimize(tape, loss, lr, metrics)

        return repeat(take_step, minibatches.shape[0])

    def _adopt_statistics(self) -> None:
        self.standardize.adopt(self.input_statistics.mean, _deviation(self.input_statistics))

    def _pool(self, statistics: RunningMeanStd, rows: np.ndarray) -> None:
        own = RunningMeanStd(epsilon=0, shape=rows.shape[1:])
        for (piece,) in _in_pieces(rows):
            own.update(piece)
        for moments in self.communicator.gather((own.mean, own.var, own.count)):
            statistics.update_from_moments(*moments)


def _deviation(statistics: RunningMeanStd) -> np.ndarray:
    return np.sqrt(statistics.var + 1e-8)


def _in_pieces(*columns: np.ndarray) -> list[tuple[np.ndarray, ...]]:
    count = min(math.ceil(sum(column.size for column in columns) / NUMBERS_AT_ONCE), len(columns[0]))
    return list(zip(*(np.array_split(column, count) for column in columns), strict=True))
