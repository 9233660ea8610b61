"""MPO's two steps and the losses of their dual variables, as pure functions of tensors."""

from typing import NamedTuple

from baselines.kit import tf

LOWEST_RAW_DUAL = -18.0
"""Further down, the softplus is too flat for a dual variable to come back."""


def dual_value(raw: tf.Tensor) -> tf.Tensor:
    return tf.nn.softplus(raw) + 1e-8


class Reweighting(NamedTuple):
    weights: tf.Tensor
    """[row, action], without a gradient. Each row sums to 1."""
    temperature_loss: tf.Tensor
    kl: tf.Tensor
    """From the weights to the prior, as a mean over the rows."""


def reweight(log_prior: tf.Tensor, values: tf.Tensor, temperature: tf.Tensor, epsilon: float) -> Reweighting:
    """The E-step: weights in proportion to prior * exp(value / temperature), for tensors [row, action].

    The temperature's loss is least where the weights are a KL divergence of `epsilon` from the prior.
    """
    # Left in, a large value over a small temperature would drown that loss's gradient in rounding errors.
    best = tf.reduce_max(values, axis=-1, keepdims=True)
    logits = log_prior + (values - best) / temperature
    loss = temperature * (epsilon + tf.reduce_mean(tf.reduce_logsumexp(logits, axis=-1))) + tf.reduce_mean(best)
    log_weights = tf.stop_gradient(tf.nn.log_softmax(logits))
    weights = tf.exp(log_weights)
    return Reweighting(weights, loss, expectation(weights, log_weights - log_prior))


def expectation(weights: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """The weighted sum over the actions, as a mean over the rows."""
    return tf.reduce_mean(tf.reduce_sum(weights * values, axis=-1))


def constraint_loss(kl: tf.Tensor, alpha: tf.Tensor, epsilon: float) -> tf.Tensor:
    """The M-step's bound on each entry of `kl`. Its price `alpha` grows while the bound is broken."""
    return tf.reduce_sum(tf.stop_gradient(alpha) * kl + alpha * (epsilon - tf.stop_gradient(kl)))


def decoupled_kls(
    old_mean: tf.Tensor, old_log_std: tf.Tensor, mean: tf.Tensor, log_std: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """KL(old || new) of each dimension, as a mean over the rows: if only the mean had moved, and if only the std."""
    shrinking = old_log_std - log_std
    of_mean = 0.5 * tf.square((mean - old_mean) * tf.exp(-old_log_std))
    of_std = 0.5 * tf.math.expm1(2 * shrinking) - shrinking  # the usual form is too coarse for a bound of 1e-6
    return tf.reduce_mean(of_mean, axis=0), tf.reduce_mean(of_std, axis=0)


def distance_from_bounds(actions: tf.Tensor) -> tf.Tensor:
    return tf.norm(actions - tf.clip_by_value(actions, -1, 1), axis=-1)
