"""HER's losses. Actions run from -1 to 1."""

import math

from baselines._tensor.backend import tf


def return_bounds(lowest: float, highest: float, gamma: float, clip_return: bool) -> tuple[float, float]:
    """The returns that rewards in this range allow. Without `clip_return`, only the upper bound is kept."""
    steps = 1 / (1 - gamma) if gamma < 1 else math.inf
    return min(lowest, -1) * steps if clip_return else -math.inf, highest * steps if highest > 0 else 0.0


def critic_loss(
    values: tf.Tensor,
    rewards: tf.Tensor,
    discounts: tf.Tensor,
    next_values: tf.Tensor,
    bounds: tuple[tf.Tensor, tf.Tensor],
) -> tf.Tensor:
    targets = tf.clip_by_value(rewards + discounts * next_values, *bounds)
    return tf.reduce_mean(tf.square(values - tf.stop_gradient(targets)))


def actor_loss(values: tf.Tensor, actions: tf.Tensor, action_l2: float) -> tf.Tensor:
    """`values` are the critic's for the actor's `actions`."""
    return action_l2 * tf.reduce_mean(tf.square(actions)) - tf.reduce_mean(values)


def cloning_loss(actions: tf.Tensor, shown: tf.Tensor, advantages: tf.Tensor | None) -> tf.Tensor:
    """A sum over demonstrated steps. The Q-filter gives `advantages`: how much better each shown action is."""
    errors = tf.reduce_sum(tf.square(actions - shown), axis=1)
    return tf.reduce_sum(errors if advantages is None else tf.where(advantages > 0, errors, 0))
