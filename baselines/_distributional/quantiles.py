"""Quantile regression (Dabney et al., 2017, arXiv:1710.10044), for QR-DQN and IQN."""

from typing import Any

import numpy as np

from baselines._replay.store import Transitions
from baselines._tensor.backend import tf
from baselines.common.tf_util import huber_loss


def midpoints(count: int) -> np.ndarray:
    """[1, count]: the middles of `count` equal shares of probability."""
    return (np.arange(count, dtype=np.float32)[None] + 0.5) / count


def quantile_losses(
    quantiles: tf.Tensor, taus: Any, next_quantiles: tf.Tensor, batch: Transitions, kappa: float
) -> tf.Tensor:
    """For each row, the sum over `quantiles`, which are those at `taus`, of the mean loss over the targets."""
    targets = tf.stop_gradient(batch.returns[:, None] + batch.discounts[:, None] * next_quantiles)
    errors = targets[:, None, :] - quantiles[:, :, None]
    shares = tf.where(errors < 0, 1 - taus[:, :, None], taus[:, :, None])
    sizes = huber_loss(errors, kappa) if kappa else tf.abs(errors)
    return tf.reduce_sum(tf.reduce_mean(shares * sizes, axis=2), axis=1)
