"""SAC's squashed Gaussian and its losses, as pure functions of tensors."""

import math

from baselines._tensor.backend import tf

LOG_STD_RANGE = (-20.0, 2.0)


def squashed_sample(outputs: tf.Tensor, noise: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """tanh of a Gaussian sample, and its log-density (appendix C of the paper). `outputs` are means and log stds."""
    mean, log_std = _parameters(outputs)
    unsquashed = mean + tf.exp(log_std) * noise
    return tf.tanh(unsquashed), _log_density(unsquashed, noise, log_std)


def squashed_log_prob(outputs: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
    """For given actions, which must lie strictly between -1 and 1."""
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


def soft_values(values: tf.Tensor, log_probs: tf.Tensor, temperature: tf.Tensor) -> tf.Tensor:
    """`values` is [critic, row]. The critics' targets bootstrap from this, and the actor maximises it."""
    return tf.reduce_min(values, axis=0) - temperature * log_probs


def temperature_loss(log_temperature: tf.Tensor, log_probs: tf.Tensor, target_entropy: float) -> tf.Tensor:
    return tf.exp(log_temperature) * tf.stop_gradient(-tf.reduce_mean(log_probs) - target_entropy)
