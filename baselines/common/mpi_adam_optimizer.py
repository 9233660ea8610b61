"""Adam with the methods of a TensorFlow optimiser, on gradients that are averaged over ranks."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from baselines._errors import UsageError
from baselines._mpi.communicator import Communicator
from baselines._tensor.backend import tf
from baselines._tensor.gradients import RankMean, clip_norm, flat_gradient, flatten, unflatten
from baselines._tensor.optimizers import Adam

__all__ = ["MpiAdamOptimizer"]


class MpiAdamOptimizer:
    """Works eagerly and inside a `tf.function`. All ranks of `comm` make it, and call it, together.

    Args:
        comm: An MPI communicator. None for all ranks, or for this process when there is no launcher.
        grad_clip: The largest norm of a rank's own gradient, before the averaging.
        mpi_rank_weight: This rank's weight in the average.
        learning_rate: A number, a `tf.Variable`, or a function with no arguments.
    """

    def __init__(
        self,
        comm: Any,
        grad_clip: float | None = None,
        mpi_rank_weight: float = 1,
        *,
        learning_rate: Any = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
    ) -> None:
        self.grad_clip = grad_clip
        self.learning_rate = learning_rate
        self._mean_over_ranks = RankMean(Communicator(comm), mpi_rank_weight)
        self._constants = beta1, beta2, epsilon
        self._adam: Adam | None = None

    def compute_gradients(
        self, loss: Callable[[], tf.Tensor] | tf.Tensor, var_list: Sequence[Any], tape: Any = None
    ) -> list[tuple[tf.Tensor, Any]]:
        """(mean gradient, variable) pairs. `loss` is a function, or a tensor that `tape` has recorded."""
        if callable(loss):
            with tf.GradientTape() as tape:
                loss = loss()
        elif tape is None:
            raise UsageError("A loss tensor needs the tape that recorded it. Pass tape=, or a function as loss.")
        (gradient,) = self._mean_over_ranks(clip_norm(flat_gradient(tape, loss, var_list), self.grad_clip))
        return list(zip(unflatten(gradient, var_list), var_list, strict=True))

    def apply_gradients(self, grads_and_vars: Iterable[tuple[tf.Tensor, Any]]) -> None:
        """Take one step with the pairs that `compute_gradients` gave. This does no averaging of its own."""
        gradients, variables = zip(*grads_and_vars, strict=True)
        if self._adam is None:
            with tf.init_scope():
                self._adam = Adam(variables, *self._constants)
        if list(map(id, variables)) != list(map(id, self._adam.variables)):
            raise UsageError("This optimiser was first used with other variables. Make one for each list.")
        rate = self.learning_rate() if callable(self.learning_rate) else self.learning_rate
        self._adam.apply(flatten(gradients), tf.cast(rate, tf.float32))

    def minimize(self, loss: Callable[[], tf.Tensor] | tf.Tensor, var_list: Sequence[Any], tape: Any = None) -> None:
        self.apply_gradients(self.compute_gradients(loss, var_list, tape))
