"""Targets, loss and priorities of a batch of sequences. Tensors are [time, sequence, ...]."""

from baselines._replay.sequences import Sequences
from baselines._tensor.backend import tf
from baselines.deepq._loss import at_actions, best_allowed

_SLOPE = 1e-3


def rescale(values: tf.Tensor) -> tf.Tensor:
    """Roughly a signed square root, so that rewards need no clipping (Pohlen et al., 2018, arXiv:1805.11593)."""
    return tf.sign(values) * (tf.sqrt(tf.abs(values) + 1) - 1) + _SLOPE * values


def unscale(rescaled: tf.Tensor) -> tf.Tensor:
    """The inverse of `rescale`. The usual formula for this root of a quadratic loses half of float32's digits."""
    constant = tf.abs(rescaled) + 1 + _SLOPE
    return tf.sign(rescaled) * (tf.square(2 * constant / (1 + tf.sqrt(1 + 4 * _SLOPE * constant))) - 1)


def td_errors(batch: Sequences, online: tf.Tensor, target: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each trained step's error, which is 0 for padding, and its Q-value. Both are rescaled.

    `online` and `target` are the networks' outputs after the burn-in.
    """
    length, sequences = batch.actions.shape
    next_actions = best_allowed(_rows(online[1:]), None if batch.allowed is None else _rows(batch.allowed))
    next_values = unscale(at_actions(_rows(target[1:]), next_actions))
    following = tf.gather(next_values, batch.bootstraps * sequences + tf.range(sequences))
    targets = tf.stop_gradient(rescale(batch.returns + batch.discounts * following))
    taken = tf.reshape(at_actions(_rows(online[:length]), _rows(batch.actions)), (length, sequences))
    return tf.where(batch.is_real, targets - taken, 0.0), taken


def mean_of_real(values: tf.Tensor, is_real: tf.Tensor, axis: int | None = None) -> tf.Tensor:
    return tf.reduce_sum(tf.where(is_real, values, 0.0), axis) / tf.reduce_sum(tf.cast(is_real, tf.float32), axis)


def priorities(errors: tf.Tensor, is_real: tf.Tensor, eta: float) -> tf.Tensor:
    """One for each sequence. By the mean alone, a long one would hide its few large errors."""
    sizes = tf.where(is_real, tf.abs(errors), 0.0)
    return eta * tf.reduce_max(sizes, axis=0) + (1 - eta) * mean_of_real(sizes, is_real, axis=0)


def _rows(sequences: tf.Tensor) -> tf.Tensor:
    return tf.reshape(sequences, (-1, *sequences.shape[2:]))
