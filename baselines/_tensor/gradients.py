"""Gradients as one flat vector: taking, clipping and averaging them over ranks."""

import functools
import math
from collections.abc import Sequence

from baselines._errors import UsageError
from baselines._mpi.communicator import Communicator
from baselines._tensor.backend import tf
from baselines._tensor.compilation import Metrics, tracing_for_xla
from baselines._tensor.xla_callback import XlaCallback


def flatten(tensors: Sequence[tf.Tensor]) -> tf.Tensor:
    """One float32 vector."""
    return tf.concat([tf.reshape(tf.cast(tensor, tf.float32), [-1]) for tensor in tensors], axis=0)


def unflatten(flat: tf.Tensor, variables: Sequence[tf.Variable]) -> list[tf.Tensor]:
    """The pieces of a vector, in the shapes and dtypes of `variables`."""
    pieces = tf.split(flat, [math.prod(variable.shape) for variable in variables])
    return [tf.cast(tf.reshape(piece, v.shape), v.dtype) for piece, v in zip(pieces, variables, strict=True)]


def flat_gradient(tape: tf.GradientTape, loss: tf.Tensor, variables: Sequence[tf.Variable]) -> tf.Tensor:
    """Zero for a variable that the loss doesn't use."""
    gradients = tape.gradient(loss, list(variables))
    return flatten([tf.zeros(v.shape) if g is None else g for g, v in zip(gradients, variables, strict=True)])


def clip_norm(flat: tf.Tensor, max_norm: float | None) -> tf.Tensor:
    """Scaled down to `max_norm`, unless that is None."""
    return flat if max_norm is None else flat * (max_norm / tf.maximum(tf.norm(flat), max_norm))


class RankMean:
    """The weighted means of float32 vectors over the ranks: one Allreduce, eagerly, in a graph or in XLA."""

    def __init__(self, communicator: Communicator, weight: float = 1) -> None:
        total = sum(communicator.gather(weight))
        if total <= 0:
            raise UsageError("The ranks' mpi_rank_weight values sum to 0. Give at least one a positive weight.")
        self.communicator = communicator
        self._share = weight / total
        self._callbacks: dict[int, XlaCallback] = {}

    def __call__(self, *vectors: tf.Tensor) -> Sequence[tf.Tensor]:
        if self.communicator.size == 1:
            return vectors
        sizes = [vector.shape[0] for vector in vectors]
        # Exchanges that don't depend on each other could run in another order on each rank. This zero chains them.
        *means, zero = tf.split(self._sum(tf.concat([*vectors, self._chain], axis=0) * self._share), [*sizes, 1])
        self._chain.assign(zero)
        return means

    @functools.cached_property
    def _chain(self) -> tf.Variable:
        with tf.init_scope():
            return tf.Variable([0.0], trainable=False)

    def with_metrics(self, vectors: Sequence[tf.Tensor], metrics: Metrics) -> tuple[Sequence[tf.Tensor], Metrics]:
        """The means of `vectors` and of scalar metrics, in one exchange."""
        if self.communicator.size == 1 or not metrics:
            return self(*vectors), dict(metrics)
        *means, stacked = self(*vectors, flatten(list(metrics.values())))
        return means, dict(zip(metrics, tf.unstack(stacked), strict=True))

    def _sum(self, vector: tf.Tensor) -> tf.Tensor:
        if not tracing_for_xla.get():
            return tf.ensure_shape(tf.numpy_function(self.communicator.sum, [vector], tf.float32), vector.shape)
        size = vector.shape[0]
        if size not in self._callbacks:
            self._callbacks[size] = XlaCallback(self.communicator.comm.Allreduce, size)
        return self._callbacks[size](vector)
