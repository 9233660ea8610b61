"""The cloning losses, as pure functions of tensors."""

from typing import Any

from baselines._tensor.backend import tf
from baselines.common.distributions import DiagGaussianPd, Pd


def logp_loss(pd: Pd, actions: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(pd.neglogp(actions))


def mse_loss(pd: DiagGaussianPd, actions: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
    """Of a sampled action, so that the policy's deviation shrinks too."""
    return tf.reduce_mean(tf.square(pd.mean + pd.std * noise - actions))


def cloning_loss(pd: Any, actions: tf.Tensor, noise: tf.Tensor | None, peer_coef: float) -> tf.Tensor:
    """mse if there is `noise`, or else logp. The peer term (Wang et al., 2021) pairs each state with another's action.

    The rows are drawn independently, so the previous row's action is as good as a shuffled one.
    """

    def loss_for(targets: tf.Tensor) -> tf.Tensor:
        return logp_loss(pd, targets) if noise is None else mse_loss(pd, targets, noise)

    return loss_for(actions) - (peer_coef * loss_for(tf.roll(actions, 1, axis=0)) if peer_coef else 0)


def rcal_penalty(logits: tf.Tensor, actions: tf.Tensor, next_logits: tf.Tensor, discounts: tf.Tensor) -> tf.Tensor:
    """The mean size of the rewards that the logits imply if they are read as Q-values (Piot et al., 2014)."""
    chosen = tf.reduce_sum(logits * tf.one_hot(actions, logits.shape[-1]), axis=-1)
    return tf.reduce_mean(tf.abs(chosen - discounts * tf.reduce_max(next_logits, axis=-1)))
