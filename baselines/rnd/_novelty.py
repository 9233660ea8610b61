"""How new an observation is: the error of a predictor that learns to copy a frozen random network."""

import math
from typing import Any

import numpy as np

from baselines._envs.coding import ObservationEncoder
from baselines._mpi.communicator import Communicator
from baselines._storage.state_file import State
from baselines._tensor.backend import keras, tf
from baselines._tensor.compilation import compile_for_any_batch, compile_function, prefers_xla
from baselines._tensor.gradients import RankMean
from baselines._tensor.layers import Standardize, orthogonal_dense
from baselines._tensor.minibatches import descend
from baselines._tensor.network_choice import NetworkChoice
from baselines._tensor.optimizers import Adam
from baselines.common.mpi_util import sync_from_root
from baselines.common.running_mean_std import RunningMeanStd
from baselines.rnd._policy import Weights

_TARGET_LAYERS, _PREDICTOR_LAYERS = 2, 3
# Rows are taken in pieces of about this many numbers, which bounds the memory for images.
_NUMBERS_AT_ONCE = 2**23


class Novelty:
    """The two networks, and the statistics of their inputs and of the bonus. All ranks keep the same ones."""

    def __init__(self, encoder: ObservationEncoder, width: int, communicator: Communicator) -> None:
        self._communicator = communicator
        size = math.prod(encoder.shape)
        images = encoder.images or ([encoder.shape] if encoder.has_pixels else [])
        self.input_statistics, self.sum_statistics = RunningMeanStd(shape=(size,)), RunningMeanStd()
        self.rollouts_seen = 0
        self._standardize = Standardize()
        self._standardize.build(tf.TensorShape([None, size]))
        # The convolutional networks divide by 255, which pixels that are standardised don't need.
        self._gains = np.where(np.arange(size) < sum(map(math.prod, images)), 255, 1).astype(np.float32)

        self.target, self.predictor = (_network(size, images, n, width) for n in (_TARGET_LAYERS, _PREDICTOR_LAYERS))
        weights = Weights(self.target, self.predictor)
        sync_from_root(None, weights.variables, communicator.comm)
        self._adam = Adam(Weights(self.predictor).variables, epsilon=1e-5)
        self._parts: dict[str, Any] = {
            "weights": weights,
            "optimizer": self._adam,
            "input_statistics": self.input_statistics,
            "sum_statistics": self.sum_statistics,
        }
        self._mean_over_ranks = RankMean(communicator)
        self._graph_errors = compile_for_any_batch(self._errors, tf.TensorSpec((None, size), encoder.dtype))
        self._compiled_steps = compile_function(
            self._take_steps, xla=prefers_xla([self.target, self.predictor], communicator)
        )

    def observe(self, inputs: np.ndarray) -> None:
        """Add a rollout's encoded observations, as flat rows, to the statistics. All ranks call this together."""
        self._pool(self.input_statistics, inputs)
        self._adopt_statistics()
        self.rollouts_seen += 1

    def errors(self, inputs: np.ndarray) -> np.ndarray:
        return np.concatenate([self._graph_errors(piece) for piece in _in_pieces(inputs)])

    def scaled(self, errors: np.ndarray, discounted_sums: np.ndarray) -> np.ndarray:
        """The bonus: errors over the deviation of all their discounted sums so far. All ranks call this together."""
        self._pool(self.sum_statistics, discounted_sums.ravel())
        return errors / _deviation(self.sum_statistics)

    def train(self, inputs: np.ndarray, minibatches: np.ndarray, lr: float) -> float:
        """A step of the predictor for each row of indices in `minibatches`. Returns the mean loss."""
        return float(self._compiled_steps(inputs, minibatches, np.float32(lr)))

    def get_state(self) -> State:
        return {"rollouts_seen": self.rollouts_seen, **{name: part.get_state() for name, part in self._parts.items()}}

    def set_state(self, state: State) -> None:
        self.rollouts_seen = state["rollouts_seen"]
        for name, part in self._parts.items():
            part.set_state(state[name])
        self._adopt_statistics()

    def _errors(self, inputs: tf.Tensor) -> tf.Tensor:
        standard = self._standardize(tf.cast(inputs, tf.float32)) * self._gains
        return tf.reduce_mean(tf.square(self.predictor(standard) - tf.stop_gradient(self.target(standard))), axis=1)

    def _take_steps(self, inputs: tf.Tensor, minibatches: tf.Tensor, lr: tf.Tensor) -> tf.Tensor:
        def loss_of(rows: tf.Tensor) -> tf.Tensor:
            return tf.reduce_mean(self._errors(rows))

        return descend(loss_of, (inputs,), minibatches, self._adam, lr, self._mean_over_ranks)

    def _adopt_statistics(self) -> None:
        self._standardize.adopt(self.input_statistics.mean, _deviation(self.input_statistics))

    def _pool(self, statistics: RunningMeanStd, rows: np.ndarray) -> None:
        shared = statistics.get_state()
        for piece in _in_pieces(rows):
            statistics.update(piece)
        if self._communicator.size > 1:
            statistics._merge_ranks(self._communicator, shared)


def _network(size: int, images: list[tuple[int, ...]], layers: int, width: int) -> Any:
    """From flat rows, in which each image gets a CNN of its own, to `width` outputs."""
    options = {"num_layers": layers, "num_hidden": width, "activation": "relu"}
    torso = NetworkChoice("mlp", options).build((size,), images)
    return keras.Model(torso.input, orthogonal_dense(width, math.sqrt(2))(torso.output))


def _deviation(statistics: RunningMeanStd) -> np.ndarray:
    return np.sqrt(statistics.var + 1e-8)


def _in_pieces(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, min(math.ceil(rows.size / _NUMBERS_AT_ONCE), len(rows)))
