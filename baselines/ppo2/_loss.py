"""PPO's loss, as pure functions of tensors."""

from typing import Any, NamedTuple

from baselines._tensor.backend import tf
from baselines._tensor.surrogate import clipped_surrogate


class Batch(NamedTuple):
    """One row for each step of a rollout."""

    inputs: Any
    samples: Any
    returns: Any
    old_values: Any
    old_neglogps: Any
    starts: Any
    allowed: Any = None
    states: Any = None
    """Of a recurrent policy, before the step."""


def take_rows(batch: Batch, rows: tf.Tensor) -> Batch:
    """`rows` is [time, sequence]. The result has those rows in that order, and each sequence's first state."""
    *columns, states = batch
    taken = [None if column is None else tf.gather(column, tf.reshape(rows, [-1])) for column in columns]
    return Batch(*taken, None if states is None else tf.gather(states, rows[0]))  # type: ignore[call-arg]


class LossTerms(NamedTuple):
    policy_loss: Any
    value_loss: Any
    policy_entropy: Any
    approxkl: Any
    clipfrac: Any


def loss_terms(
    pd: Any, values: tf.Tensor, batch: Batch, advantages: tf.Tensor, cliprange: Any, cliprange_vf: Any
) -> LossTerms:
    """Equation 7 of the paper and a value loss that is clipped alike, unless `cliprange_vf` is None.

    Values in several columns give the sum of their losses.
    """
    log_ratio = batch.old_neglogps - pd.neglogp(batch.samples)
    ratio = tf.exp(log_ratio)

    value_errors = tf.square(values - batch.returns)
    if cliprange_vf is not None:
        clipped_values = batch.old_values + tf.clip_by_value(values - batch.old_values, -cliprange_vf, cliprange_vf)
        value_errors = tf.maximum(value_errors, tf.square(clipped_values - batch.returns))

    return LossTerms(
        policy_loss=clipped_surrogate(ratio, advantages, cliprange),
        value_loss=0.5 * tf.reduce_sum(tf.reduce_mean(value_errors, axis=0)),
        policy_entropy=tf.reduce_mean(pd.entropy()),
        approxkl=0.5 * tf.reduce_mean(tf.square(log_ratio)),
        clipfrac=tf.reduce_mean(tf.cast(tf.abs(ratio - 1) > cliprange, tf.float32)),
    )
