"""Losses and their parts, as pure functions of tensors."""

import math
from typing import Any

from baselines._tensor.backend import tf

LOG_STD_RANGE = (-20.0, 2.0)


def standardize(advantages: tf.Tensor) -> tf.Tensor:
    """With mean 0 and standard deviation 1."""
    centred = advantages - tf.reduce_mean(advantages)
    return centred / (tf.sqrt(tf.reduce_mean(tf.square(centred))) + 1e-8)


def clipped_surrogate(ratio: tf.Tensor, advantages: tf.Tensor, cliprange: Any) -> tf.Tensor:
    """Equation 7 of Schulman et al. (2017), as a loss."""
    clipped_ratio = tf.clip_by_value(ratio, 1 - cliprange, 1 + cliprange)
    return tf.reduce_mean(tf.maximum(-advantages * ratio, -advantages * clipped_ratio))


def squared_error(values: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    """The sum of the critics' mean squared errors. `values` is [critic, row], and no gradient reaches `targets`."""
    return tf.reduce_sum(tf.reduce_mean(tf.square(values - tf.stop_gradient(targets)), axis=1))


def gaussian_prior(actions: tf.Tensor) -> tf.Tensor:
    """The mean of minus the log-density of actions under a standard normal, without its constant."""
    return 0.5 * tf.reduce_mean(tf.reduce_sum(tf.square(actions), axis=-1))


def squashed_sample(outputs: tf.Tensor, noise: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """tanh of a Gaussian sample, and its log-density (Haarnoja et al., 2018, appendix C).

    `outputs` are the means and then the logarithms of the standard deviations. `noise` is standard normal.
    """
    mean, log_std = _parameters(outputs)
    unsquashed = mean + tf.exp(log_std) * noise
    return tf.tanh(unsquashed), _log_density(unsquashed, noise, log_std)


def squashed_log_prob(outputs: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
    """That log-density for given actions, which must lie strictly between -1 and 1."""
    (mean, log_std), unsquashed = _parameters(outputs), tf.atanh(actions)
    return _log_density(unsquashed, (unsquashed - mean) * tf.exp(-log_std), log_std)


def _parameters(outputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    mean, log_std = tf.split(outputs, 2, axis=-1)
    return mean, tf.clip_by_value(log_std, *LOG_STD_RANGE)


def _log_density(unsquashed: tf.Tensor, noise: tf.Tensor, log_std: tf.Tensor) -> tf.Tensor:
    gaussian = -0.5 * tf.square(noise) - log_std - 0.5 * math.log(2 * math.pi)
    # log(1 - tanh(u)^2), in a form that stays finite where tanh rounds to 1
    log_slope = 2 * (math.log(2) - unsquashed - tf.nn.softplus(-2 * unsquashed))
    return tf.reduce_sum(gaussian - log_slope, axis=-1)
