"""Parts of the policy-gradient objectives, as pure functions of tensors."""

from typing import Any

from baselines._tensor.backend import tf


def standardize(advantages: tf.Tensor) -> tf.Tensor:
    centred = advantages - tf.reduce_mean(advantages)
    return centred / (tf.sqrt(tf.reduce_mean(tf.square(centred))) + 1e-8)


def clipped_surrogate(ratio: tf.Tensor, advantages: tf.Tensor, cliprange: Any) -> tf.Tensor:
    """Equation 7 of Schulman et al. (2017), as a loss."""
    clipped_ratio = tf.clip_by_value(ratio, 1 - cliprange, 1 + cliprange)
    return tf.reduce_mean(tf.maximum(-advantages * ratio, -advantages * clipped_ratio))
