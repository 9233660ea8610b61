"""Gradients as one flat vector: taking, clipping and averaging them over ranks."""

import math
from collections.abc import Sequence

from baselines._errors import UsageError
from baselines._mpi.communicator import Communicator
from baselines._tensor.backend import tf
from baselines._tensor.compilation import tracing_for_xla
from baselines._tensor.xla_callback import XlaCallback


def flatten(tensors: Sequence[tf.Tensor]) -> tf.Tensor:
    return tf.concat([tf.reshape(tensor, [-1]) for tensor in tensors], axis=0)


def unflatten(flat: tf.Tensor, variables: Sequence[tf.Variable]) -> list[tf.Tensor]:
    pieces = tf.split(flat, [math.prod(variable.shape) for variable in variables])
    return [tf.reshape(piece, variable.shape) for piece, variable in zip(pieces, variables, strict=True)]


def flat_gradient(tape: tf.GradientTape, loss: tf.Tensor, variables: Sequence[tf.Variable]) -> tf.Tensor:
    """Zero for a variable that the loss doesn't use."""
    gradients = tape.gradient(loss, list(variables))
    return flatten([tf.zeros(v.shape) if g is None else g for g, v in zip(gradients, variables, strict=True)])


def clip_norm(flat: tf.Tensor, max_norm: float | None) -> tf.Tensor:
    return flat if max_norm is None else flat * (max_norm / tf.maximum(tf.norm(flat), max_norm))


class RankMean:
    """The weighted means of float32 vectors over the ranks: one Allreduce, eagerly, in a graph or in XLA."""

    def __init__(self, communicator: Communicator, weight: float = 1) -> None:
        total = sum(communicator.gather(weight))
        if total <= 0:
            raise UsageError("The ranks' mpi_rank_weight values sum to 0. Give at least one a positive weight.")
        self._communicator = communicator
        self._share = weight / total
        self._callbacks: dict[int, XlaCallback] = {}

    def __call__(self, *vectors: tf.Tensor) -> Sequence[tf.Tensor]:
        if self._communicator.size == 1:
            return vectors
        sizes = [vector.shape[0] for vector in vectors]
        return tf.split(self._sum(tf.concat(vectors, axis=0) * self._share), sizes)

    def _sum(self, vector: tf.Tensor) -> tf.Tensor:
        if not tracing_for_xla.get():
            return tf.ensure_shape(tf.numpy_function(self._communicator.sum, [vector], tf.float32), vector.shape)
        size = vector.shape[0]
        if size not in self._callbacks:
            self._callbacks[size] = XlaCallback(self._communicator.comm.Allreduce, size)
        return self._callbacks[size](vector)
