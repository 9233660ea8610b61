"""CQL's networks, its losses and its gradient step, for Box and for Discrete actions."""

import math
from typing import Any, NamedTuple

import numpy as np

from baselines import kit
from baselines.common.distributions import CategoricalPd
from baselines.kit import keras, tf

LARGEST_ACTION = 0.999  # tanh never reaches 1, where a log-probability would be infinite
LARGEST_WEIGHT = 1e6


def sampled_gap(sampled_values: tf.Tensor, log_densities: tf.Tensor, data_values: tf.Tensor) -> tf.Tensor:
    """How far the log of the integral of exp Q is above the data's Q, by importance sampling (appendix F).

    `sampled_values` are [critic, sample, row], and `data_values` [critic, row].
    """
    log_integrals = tf.reduce_logsumexp(sampled_values - tf.stop_gradient(log_densities), axis=1)
    return tf.reduce_mean(log_integrals - math.log(sampled_values.shape[1]) - data_values)


def exact_gap(all_values: tf.Tensor, data_values: tf.Tensor) -> tf.Tensor:
    """The same gap for Discrete actions, whose values are [critic, row, action]."""
    return tf.reduce_mean(tf.reduce_logsumexp(all_values, axis=-1) - data_values)


def weight_loss(weight: tf.Tensor, gap: tf.Tensor, target_gap: float) -> tf.Tensor:
    """The weight rises while the gap is above its target."""
    return -weight * (tf.stop_gradient(gap) - target_gap)


class Terms(NamedTuple):
    """What the losses are made of, which each kind of action computes in its own way."""

    values: Any
    """[critic, row], of the data's actions."""
    next_values: Any
    """The lower of the targets', for the policy's next action and with no entropy term."""
    gap: Any
    actor_loss: Any
    cloning_loss: Any


class Agent:
    """An actor, two critics with their targets, and the penalty's weight. `learn` describes the settings."""

    kept = ("normalize_rewards",)

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        tau: float,
        ent_coef: float,
        penalty_weight: float,
        target_gap: float | None,
        penalty_samples: int,
        normalize_rewards: bool = False,
    ) -> None:
        network.set_defaults("mlp", num_hidden=256, activation="relu")
        self.is_discrete = kit.has_discrete_actions(spec, other="bc")
        if self.is_discrete:
            kit.expect_copies(5)
            self.actor = network.with_head(spec, keras.layers.Dense(kit.action_count(spec)))
            self.critics: Any = kit.DiscreteCritics.of(spec, network, 2)
            self.target_critics: Any = kit.DiscreteCritics.of(spec, network, 2)
            self.policy: Any = kit.SoftmaxPolicy(spec, self.actor, self.critics)
        else:
            self.actor = network.actor(spec, outputs_per_action=2)
            self.critics, self.target_critics = (network.critics(spec, 2, reads_normalizer=False) for _ in range(2))
            self.policy = kit.SquashedGaussianPolicy(spec, self.actor, critics=self.critics)
        kit.polyak(self.target_critics, self.critics)
        # The weight is penalty_weight times this factor, so a model with a fixed one can go on with any start.
        self.log_penalty_factor = tf.Variable(0.0)
        self.actor_optimizer, self.critic_optimizer = kit.Adam(self.actor), kit.Adam(self.critics)
        self.penalty_optimizer = kit.Adam(self.log_penalty_factor)
        self.tau, self.ent_coef, self.normalize_rewards = tau, ent_coef, normalize_rewards
        self.penalty_weight, self.target_gap, self.penalty_samples = penalty_weight, target_gap, penalty_samples
        self.value_unit: float | None = None
        """The reward that counts as 1. The first data that it learns from sets it."""

    def draw_noise(self, rng: np.random.Generator, batches: int, rows: int) -> tuple[np.ndarray, ...] | None:
        """For Box actions, [batch, sample, row, dimension]: uniform actions, and the policy's noise now and next."""
        if self.is_discrete:
            return None
        shape = (batches, self.penalty_samples, rows, self.policy.actions.size)
        return 2 * rng.random(shape, np.float32) - 1, *rng.standard_normal((2, *shape), np.float32)

    def update(
        self, batch: kit.Transitions, noise: Any, is_cloning: tf.Tensor, lr: tf.Tensor, actor_lr: tf.Tensor
    ) -> kit.Metrics:
        """One gradient step of the critics, the actor and a learned weight."""
        log_factor, target_gap = self.log_penalty_factor, self.target_gap
        with tf.GradientTape(persistent=True) as tape:
            weight = self.penalty_weight * tf.exp(0.0 if target_gap is None else log_factor)
            terms = self.exact_terms(batch) if self.is_discrete else self.sampled_terms(batch, *noise)
            error = kit.squared_error(terms.values, batch.returns + batch.discounts * terms.next_values) / 2
            actor_loss = tf.where(is_cloning, terms.cloning_loss, terms.actor_loss)
            losses = {self.critic_optimizer: error + weight * terms.gap, self.actor_optimizer: actor_loss}
            if target_gap is not None:
                losses[self.penalty_optimizer] = weight_loss(weight, terms.gap, target_gap)
        metrics = {"loss/critic_loss": error, "loss/actor_loss": actor_loss, "gap": terms.gap}
        metrics |= {"penalty_weight": weight, "mean_q": tf.reduce_mean(terms.values)}
        metrics = kit.minimize(tape, losses, dict.fromkeys(losses, lr) | {self.actor_optimizer: actor_lr}, metrics)
        if target_gap is not None:  # a cap inside the loss would leave no gradient to come back down by
            log_factor.assign(tf.minimum(log_factor, math.log(LARGEST_WEIGHT / self.penalty_weight)))
        kit.polyak(self.target_critics, self.critics, self.tau)
        return metrics

    def sampled_terms(
        self, batch: kit.Transitions, uniform: tf.Tensor, noise: tf.Tensor, next_noise: tf.Tensor
    ) -> Terms:
        """For Box actions, with SAC's networks."""
        following, next_log_probs = kit.squashed_sample(self.actor(batch.next_obs), next_noise)
        outputs = self.actor(batch.obs, training=True)
        own, log_probs = kit.squashed_sample(outputs, noise)
        own_values = tf.reduce_min(self.critics(batch.obs, own[0]), axis=0)

        # The data's action and all the sampled ones are scored in the present state, in one pass.
        actions = tf.stop_gradient(tf.concat([batch.actions[None], uniform, own, following], axis=0))
        count, rows, size = actions.shape
        tiled = tf.tile(tf.reshape(batch.obs, (rows, -1)), (count, 1))
        values = tf.reshape(self.critics(tiled, tf.reshape(actions, (-1, size)), training=True), (2, count, rows))
        log_densities = tf.concat([tf.fill(log_probs.shape, -size * math.log(2)), log_probs, next_log_probs], axis=0)

        shown = tf.clip_by_value(batch.actions, -LARGEST_ACTION, LARGEST_ACTION)
        return Terms(
            values=values[:, 0],
            next_values=tf.reduce_min(self.target_critics(batch.next_obs, following[0]), axis=0),
            gap=sampled_gap(values[:, 1:], log_densities, values[:, 0]),
            actor_loss=-tf.reduce_mean(own_values - self.ent_coef * log_probs[0]),
            cloning_loss=-tf.reduce_mean(kit.squashed_log_prob(outputs, shown)),
        )

    def exact_terms(self, batch: kit.Transitions) -> Terms:
        """For Discrete actions, where a critic has a value for each, so that every mean over actions is exact."""
        next_values = mean_value(self.actor(batch.next_obs), self.target_critics.all_values(batch.next_obs))
        logits = self.actor(batch.obs, training=True)
        policy, all_values = CategoricalPd(logits), self.critics.all_values(batch.obs, training=True)
        values = tf.reduce_sum(all_values * tf.one_hot(batch.actions, all_values.shape[-1]), axis=-1)
        return Terms(
            values=values,
            next_values=next_values,
            gap=exact_gap(all_values, values),
            actor_loss=-tf.reduce_mean(mean_value(logits, all_values) + self.ent_coef * policy.entropy()),
            cloning_loss=tf.reduce_mean(policy.neglogp(batch.actions)),
        )


def mean_value(logits: tf.Tensor, all_values: tf.Tensor) -> tf.Tensor:
    """The lower of the critics' values, averaged over the policy's actions."""
    return tf.reduce_sum(tf.nn.softmax(logits) * tf.reduce_min(all_values, axis=0), axis=-1)
