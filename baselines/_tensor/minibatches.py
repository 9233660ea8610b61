"""Passes of Adam over shuffled minibatches, as one loop of a compiled function."""

from collections.abc import Callable
from typing import Any

import numpy as np

from baselines._tensor.backend import tf
from baselines._tensor.gradients import RankMean, flat_gradient
from baselines._tensor.optimizers import Adam


def shuffled_minibatches(rng: np.random.Generator, rows: int, size: int, epochs: int) -> np.ndarray:
    """Indices [minibatch, row]. Each epoch drops the rows that fill no minibatch, but has at least one."""
    size = min(size, rows)
    orders = np.array([rng.permutation(rows) for _ in range(epochs)], np.int32)
    return orders[:, : rows - rows % size].reshape(-1, size)


def descend(
    loss_of: Callable[..., tf.Tensor],
    columns: tuple[tf.Tensor, ...],
    minibatches: tf.Tensor,
    adam: Adam,
    lr: Any,
    mean_over_ranks: RankMean,
) -> tf.Tensor:
    """A step on `loss_of(*columns)` for each minibatch of their rows. Returns the mean loss over steps and ranks."""
    count = minibatches.shape[0]

    def take_next(index: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        rows = tf.gather(minibatches, index)
        minibatch = [tf.gather(column, rows) for column in columns]
        with tf.GradientTape() as tape:
            loss = loss_of(*minibatch)
        gradient, losses = mean_over_ranks(flat_gradient(tape, loss, adam.variables), loss[None])
        adam.apply(gradient, lr)
        return index + 1, total + losses[0]

    _, total = tf.while_loop(lambda index, _: index < count, take_next, (0, 0.0), parallel_iterations=1)
    return total / count
