"""Retrace, ACER's loss and its trust region, as pure functions of tensors that are [time, env, ...]."""

from typing import Any, NamedTuple

from baselines.a2c.utils import avg_norm, q_explained_variance
from baselines.kit import tf

from .segments import Segments

EPSILON = 1e-6


class LossTerms(NamedTuple):
    loss_f: Any
    """The policy gradient of the action that was taken, with its importance weight truncated."""
    loss_bc: Any
    """The correction for what that truncation leaves out."""
    loss_q: Any
    entropy: Any
    explained_variance: Any


def retrace(probs: tf.Tensor, q: tf.Tensor, batch: Segments, gamma: float) -> tf.Tensor:
    """Targets for the actions taken (Munos et al., 2016). `probs` and `q` are one step longer than the segment."""
    values = tf.reduce_sum(probs * q, -1)
    traces = tf.minimum(1.0, of_actions(probs[:-1] / (batch.behaviour + EPSILON), batch.actions))
    discounts = gamma * (1 - tf.cast(batch.dones, tf.float32))

    def step_back(later: tuple[tf.Tensor, tf.Tensor], step: tuple[tf.Tensor, ...]) -> tuple[tf.Tensor, tf.Tensor]:
        reward, discount, trace, taken, value = step
        target = reward + discount * later[1]
        return target, trace * (target - taken) + value

    steps = (batch.rewards, discounts, traces, of_actions(q[:-1], batch.actions), values[:-1])
    return tf.scan(step_back, steps, (values[-1], values[-1]), parallel_iterations=1, reverse=True)[0]


def loss_terms(probs: tf.Tensor, q: tf.Tensor, targets: tf.Tensor, batch: Segments, c: float) -> LossTerms:
    """Only `loss_q` has a gradient for `q`, and only the others for `probs`."""
    values, ratios = tf.reduce_sum(probs * q, -1), probs / (batch.behaviour + EPSILON)
    logs, taken = tf.math.log(probs + EPSILON), of_actions(q, batch.actions)
    truncated = tf.minimum(float(c), of_actions(ratios, batch.actions)) * (targets - values)
    left_out = probs * tf.nn.relu(1 - c / (ratios + EPSILON)) * (q - values[..., None])
    return LossTerms(
        loss_f=-tf.reduce_mean(of_actions(logs, batch.actions) * tf.stop_gradient(truncated)),
        loss_bc=-tf.reduce_mean(tf.reduce_sum(logs * tf.stop_gradient(left_out), -1)),
        loss_q=0.5 * tf.reduce_mean(tf.square(tf.stop_gradient(targets) - taken)),
        entropy=-tf.reduce_mean(tf.reduce_sum(probs * logs, -1)),
        explained_variance=q_explained_variance(taken, targets),
    )


def within_trust_region(
    ascent: tf.Tensor, probs: tf.Tensor, average_probs: tf.Tensor, delta: float
) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
    """For each step, the direction nearest to `ascent` along which KL(average, policy) rises by at most `delta`.

    Directions are changes of `probs`. The metrics come second.
    """
    kl_slope = -average_probs / (probs + EPSILON)
    rise = tf.reduce_sum(kl_slope * ascent, -1)
    excess = tf.nn.relu((rise - delta) / (tf.reduce_sum(tf.square(kl_slope), -1) + EPSILON))
    allowed = ascent - excess[..., None] * kl_slope
    return allowed, {
        "avg_norm_grads_f": avg_norm(allowed),
        "avg_norm_k": avg_norm(kl_slope),
        "avg_norm_g": avg_norm(ascent),
        "avg_norm_k_dot_g": tf.reduce_mean(tf.abs(rise)),
        "avg_norm_adj": tf.reduce_mean(excess),
    }


def of_actions(by_action: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(by_action * tf.one_hot(actions, by_action.shape[-1]), -1)
