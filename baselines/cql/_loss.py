"""CQL's penalty, as pure functions of tensors. Values are [critic, row], or [critic, action, row]."""

import math

from baselines._tensor.backend import tf


def sampled_gap(sampled_values: tf.Tensor, log_densities: tf.Tensor, data_values: tf.Tensor) -> tf.Tensor:
    """How far the log of the integral of exp Q is above the data's Q, by importance sampling (appendix F)."""
    log_integrals = tf.reduce_logsumexp(sampled_values - tf.stop_gradient(log_densities), axis=1)
    return tf.reduce_mean(log_integrals - math.log(sampled_values.shape[1]) - data_values)


def exact_gap(all_values: tf.Tensor, data_values: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(tf.reduce_logsumexp(all_values, axis=1) - data_values)


def weight_loss(weight: tf.Tensor, gap: tf.Tensor, target_gap: float) -> tf.Tensor:
    """The weight rises while the gap is above its target."""
    return -weight * (tf.stop_gradient(gap) - target_gap)
