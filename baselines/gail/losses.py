"""The discriminator's losses and the rewards that it gives. A logit is the log-odds that a pair is the expert's."""

from collections.abc import Callable

import numpy as np

from baselines.kit import tf

_LARGEST_EXPONENT = 20


def classification_losses(policy_logits: tf.Tensor, expert_logits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """-log(1 - D) of the policy's pairs and -log D of the expert's. GAIL's loss is their sum."""
    return tf.reduce_mean(tf.nn.softplus(policy_logits)), tf.reduce_mean(tf.nn.softplus(-expert_logits))


def pugail_loss(policy_logits: tf.Tensor, expert_logits: tf.Tensor, prior: float, beta: float | None) -> tf.Tensor:
    """Takes the policy's pairs as unlabelled, with a share `prior` as good as the expert's (Xu and Denil, 2019)."""
    as_policy, as_expert = classification_losses(policy_logits, expert_logits)
    of_the_rest = as_policy - prior * tf.reduce_mean(tf.nn.softplus(expert_logits))
    return prior * as_expert + (of_the_rest if beta is None else tf.maximum(of_the_rest, -beta))


def mean_entropy(logits: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(tf.nn.softplus(logits) - logits * tf.sigmoid(logits))


def gradient_penalty(
    logits_of: Callable[[tf.Tensor], tf.Tensor], policy_pairs: tf.Tensor, expert_pairs: tf.Tensor, shares: tf.Tensor
) -> tf.Tensor:
    """How far the logit's slope is from 1, at points between the pairs (Gulrajani et al., 2017)."""
    between = shares[:, None] * expert_pairs + (1 - shares[:, None]) * policy_pairs
    with tf.GradientTape() as tape:
        tape.watch(between)
        logits = logits_of(between)
    slopes = tf.sqrt(tf.reduce_sum(tf.square(tape.gradient(logits, between)), axis=1) + 1e-8)
    return tf.reduce_mean(tf.square(slopes - 1))


def balanced_reward(logits: np.ndarray, balance: float) -> np.ndarray:
    """From -log(1 - D) at a balance of 0 to log D at 1."""
    return (1 - balance) * np.logaddexp(0, logits) - balance * np.logaddexp(0, -logits)


def fairl_reward(logits: np.ndarray) -> np.ndarray:
    """Its mean is minus the forward KL divergence to the expert (Ghasemipour et al., 2019)."""
    return -logits * np.exp(np.minimum(logits, _LARGEST_EXPONENT))
