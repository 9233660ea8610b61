"""How new an observation is: the error of a predictor that learns to copy a frozen random network."""

import math
from typing import Any

import numpy as np

from baselines import kit
from baselines.common.running_mean_std import RunningMeanStd
from baselines.kit import keras, tf

TARGET_LAYERS, PREDICTOR_LAYERS = 2, 3
# Rows are taken in pieces of about this many numbers, which bounds the memory for images.
NUMBERS_AT_ONCE = 2**23


class Weights:
    """Layers that a model saves apart from its policy's, which other algorithms can then take over."""

    def __init__(self, *layers: Any) -> None:
        self.layers = layers

    def get_state(self) -> kit.State:
        return {str(index): weight.numpy() for index, weight in enumerate(kit.weights_of(*self.layers))}

    def set_state(self, state: kit.State) -> None:
        for index, weight in enumerate(kit.weights_of(*self.layers)):
            weight.assign(state[str(index)])


class Novelty:
    """The two networks, and the statistics of their observations and of the bonus. All ranks keep the same ones."""

    def __init__(self, spec: kit.EnvSpec, width: int) -> None:
        encoder, self.width, self.rollouts_seen = spec.observations, width, 0
        size = math.prod(encoder.shape)
        images = encoder.images or ([encoder.shape] if encoder.has_pixels else [])
        self.input_statistics, self.sum_statistics = RunningMeanStd(shape=(size,)), RunningMeanStd()
        self.standardize = kit.Standardize()
        self.standardize.build(tf.TensorShape([None, size]))
        # The convolutional networks divide by 255, which pixels that are standardised don't need.
        self.gains = np.where(np.arange(size) < sum(map(math.prod, images)), 255, 1).astype(np.float32)

        def network(layers: int) -> Any:
            mlp = kit.Network("mlp", {"num_layers": layers, "num_hidden": width, "activation": "relu"})
            torso = mlp.torso(spec, shape=(size,), images=images)
            return keras.Model(torso.input, kit.orthogonal_dense(width, math.sqrt(2))(torso.output))

        self.target, self.predictor = network(TARGET_LAYERS), network(PREDICTOR_LAYERS)
        # Bare variables keep Adam whatever optimizer= says, so every file of this width has the same entries.
        self.optimizer = kit.Adam(kit.variables_of(self.predictor), epsilon=1e-5)
        self.communicator = self.optimizer.mean_over_ranks.communicator
        self._parts: dict[str, Any] = {
            "weights": Weights(self.target, self.predictor),
            "optimizer": self.optimizer,
            "input_statistics": self.input_statistics,
            "sum_statistics": self.sum_statistics,
        }
        self._graph_errors = kit.compile_for_any_batch(self._errors, tf.TensorSpec((None, size), encoder.dtype))
        xla = kit.prefers_xla([self.target, self.predictor], self.communicator)
        self._compiled_steps = kit.compile_function(self._take_steps, xla=xla)

    def observe(self, obs: np.ndarray) -> None:
        """Add a rollout's encoded observations, as flat rows, to the statistics. All ranks call this together."""
        self._pool(self.input_statistics, obs)
        self._adopt_statistics()
        self.rollouts_seen += 1

    def errors(self, obs: np.ndarray) -> np.ndarray:
        return np.concatenate([self._graph_errors(piece) for piece in in_pieces(obs)])

    def scaled(self, errors: np.ndarray, discounted_sums: np.ndarray) -> np.ndarray:
        """The bonus: errors over the deviation of all their discounted sums so far. All ranks call this together."""
        self._pool(self.sum_statistics, discounted_sums.ravel())
        return errors / deviation(self.sum_statistics)

    def train(self, obs: np.ndarray, minibatches: np.ndarray, lr: float) -> float:
        """A step of the predictor for each row of indices in `minibatches`. It gives the mean loss."""
        return float(self._compiled_steps(obs, minibatches, lr))

    def get_state(self) -> kit.State:
        return {"rollouts_seen": self.rollouts_seen, **{name: part.get_state() for name, part in self._parts.items()}}

    def set_state(self, state: kit.State) -> None:
        self.rollouts_seen = state["rollouts_seen"]
        for name, part in self._parts.items():
            part.set_state(state[name])
        self._adopt_statistics()

    def _errors(self, obs: tf.Tensor) -> tf.Tensor:
        standard = self.standardize(tf.cast(obs, tf.float32)) * self.gains
        return tf.reduce_mean(tf.square(self.predictor(standard) - tf.stop_gradient(self.target(standard))), axis=1)

    def _take_steps(self, obs: tf.Tensor, minibatches: tf.Tensor, lr: tf.Tensor) -> tf.Tensor:
        def take_step(index: tf.Tensor) -> kit.Metrics:
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(self._errors(tf.gather(obs, tf.gather(minibatches, index))))
            return self.optimizer.minimize(tape, loss, lr, {"loss": loss})

        return kit.repeat(take_step, minibatches.shape[0])["loss"]

    def _adopt_statistics(self) -> None:
        self.standardize.adopt(self.input_statistics.mean, deviation(self.input_statistics))

    def _pool(self, statistics: RunningMeanStd, rows: np.ndarray) -> None:
        own = RunningMeanStd(epsilon=0, shape=rows.shape[1:])
        for piece in in_pieces(rows):
            own.update(piece)
        for moments in self.communicator.gather((own.mean, own.var, own.count)):
            statistics.update_from_moments(*moments)


def deviation(statistics: RunningMeanStd) -> np.ndarray:
    return np.sqrt(statistics.var + 1e-8)


def in_pieces(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, min(math.ceil(rows.size / NUMBERS_AT_ONCE), len(rows)))
