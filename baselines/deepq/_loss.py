"""The loss of double Q-learning (van Hasselt et al., 2016, arXiv:1509.06461), and its gradient's clipping."""

from collections.abc import Sequence

from baselines._replay.store import Transitions
from baselines._tensor.backend import tf
from baselines._tensor.gradients import clip_norm, flatten, unflatten
from baselines.common.tf_util import huber_loss

_MAX_NORM = 10.0


def double_q_targets(
    batch: Transitions, next_online: tf.Tensor, next_target: tf.Tensor, next_allowed: tf.Tensor | None
) -> tf.Tensor:
    """The online network picks the next action among those allowed, and the target network values it."""
    return batch.returns + batch.discounts * at_actions(next_target, best_allowed(next_online, next_allowed))


def td_loss(
    q_values: tf.Tensor, actions: tf.Tensor, targets: tf.Tensor, weights: tf.Tensor | None, is_huber: bool = True
) -> tuple[tf.Tensor, tf.Tensor]:
    """The weighted mean Huber or squared loss, and each row's unweighted error."""
    errors = at_actions(q_values, actions) - tf.stop_gradient(targets)
    losses = huber_loss(errors) if is_huber else tf.square(errors) / 2
    return tf.reduce_mean(losses if weights is None else weights * losses), errors


def clip_each(gradient: tf.Tensor, variables: Sequence[tf.Variable]) -> tf.Tensor:
    """Limit the norm of each variable's part of a flat gradient."""
    return flatten([clip_norm(part, _MAX_NORM) for part in unflatten(gradient, variables)])


def best_allowed(q_values: tf.Tensor, allowed: tf.Tensor | None) -> tf.Tensor:
    if allowed is not None:
        q_values = tf.where(allowed, q_values, float("-inf"))
    return tf.argmax(q_values, axis=1, output_type=tf.int32)


def at_actions(outputs: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
    """From [row, action] to [row], or from [row, action, k] to [row, k]."""
    chosen = tf.one_hot(actions, outputs.shape[1])
    return tf.reduce_sum(outputs * (chosen if len(outputs.shape) == 2 else chosen[:, :, None]), axis=1)
