"""IQL's networks, its losses and its gradient step, for Box and for Discrete actions."""

import math
from typing import Any

import numpy as np

from baselines import kit
from baselines.common.distributions import CategoricalPd, DiagGaussianPd
from baselines.kit import keras, tf

LARGEST_WEIGHT = 100
LOG_STD_RANGE = (-5.0, 2.0)  # on data without noise, the deviation would shrink for ever


def expectile_loss(advantages: tf.Tensor, expectile: float) -> tf.Tensor:
    """A squared error in which values that are too low count `expectile`, and the others the rest."""
    return tf.reduce_mean(tf.where(advantages < 0, 1 - expectile, expectile) * tf.square(advantages))


def action_weights(advantages: tf.Tensor, beta: Any) -> tf.Tensor:
    """How much each of the data's actions counts in the actor's loss."""
    return tf.stop_gradient(tf.exp(tf.minimum(beta * advantages, math.log(LARGEST_WEIGHT))))


class Agent:
    """An actor, a network of state values, and two critics with their targets. `learn` describes the settings."""

    kept = ("normalize_rewards",)

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        expectile: float,
        beta: float,
        tau: float,
        normalize_rewards: bool,
        relative_beta: bool,
    ) -> None:
        network.set_defaults("mlp", num_hidden=256, activation="relu")
        kit.expect_copies(6)
        if kit.has_discrete_actions(spec, other="bc"):
            self.actor, self.log_std = network.with_head(spec, keras.layers.Dense(kit.action_count(spec))), None
            self.critics: Any = kit.DiscreteCritics.of(spec, network, 2)
            self.target_critics: Any = kit.DiscreteCritics.of(spec, network, 2)
            self.policy: Any = kit.SoftmaxPolicy(spec, self.actor, self.critics)
        else:
            self.actor = network.with_head(spec, keras.layers.Dense(size := kit.unit_actions(spec).size))
            self.log_std = tf.Variable(tf.zeros(size))
            self.critics, self.target_critics = (network.critics(spec, 2, reads_normalizer=False) for _ in range(2))
            self.policy = GaussianPolicy(spec, self.actor, self.log_std, self.critics)
        self.state_value = network.with_head(spec, keras.layers.Dense(1), for_critic=True)
        kit.polyak(self.target_critics, self.critics)
        self.actor_optimizer = kit.Adam(self.actor, self.log_std)
        self.critic_optimizer, self.value_optimizer = kit.Adam(self.critics), kit.Adam(self.state_value)
        self.expectile, self.beta, self.tau, self.normalize_rewards = expectile, beta, tau, normalize_rewards
        self.relative_beta = relative_beta
        self.value_unit: float | None = None
        """The reward that counts as 1. The first data that it learns from sets it."""

    def beta_for(self, advantages: tf.Tensor) -> Any:
        size = tf.sqrt(tf.reduce_mean(tf.square(advantages)))
        return tf.math.divide_no_nan(float(self.beta), size) if self.relative_beta else self.beta

    def update(self, batch: kit.Transitions, lr: tf.Tensor, actor_lr: tf.Tensor) -> kit.Metrics:
        """One gradient step of all the networks. No action but the data's is scored."""
        data_values = tf.reduce_min(self.target_critics(batch.obs, batch.actions), axis=0)
        targets = batch.returns + batch.discounts * self.state_value(batch.next_obs)[:, 0]
        with tf.GradientTape(persistent=True) as tape:
            advantages = data_values - self.state_value(batch.obs, training=True)[:, 0]
            value_loss = expectile_loss(advantages, self.expectile)
            weights = action_weights(advantages, self.beta_for(advantages))
            values = self.critics(batch.obs, batch.actions, training=True)
            critic_loss = kit.squared_error(values, targets)
            outputs = self.actor(batch.obs, training=True)
            distribution = CategoricalPd(outputs) if self.log_std is None else gaussian(outputs, self.log_std)
            actor_loss = tf.reduce_mean(weights * distribution.neglogp(batch.actions))
        losses = {self.value_optimizer: value_loss, self.critic_optimizer: critic_loss}
        metrics = {"loss/value_loss": value_loss, "loss/critic_loss": critic_loss, "loss/actor_loss": actor_loss}
        metrics["mean_q"] = tf.reduce_mean(values)
        metrics["effective_share"] = tf.math.divide_no_nan(tf.reduce_mean(weights) ** 2, tf.reduce_mean(weights**2))
        rates = dict.fromkeys(losses, lr) | {self.actor_optimizer: actor_lr}
        metrics = kit.minimize(tape, losses | {self.actor_optimizer: actor_loss}, rates, metrics)
        if self.log_std is not None:  # a clip inside the loss would leave no gradient to come back by
            self.log_std.assign(tf.clip_by_value(self.log_std, *LOG_STD_RANGE))
        kit.polyak(self.target_critics, self.critics, self.tau)
        return metrics


def gaussian(outputs: tf.Tensor, log_std: tf.Variable) -> DiagGaussianPd:
    """Only the mean is squashed, so the data's actions may lie on the bounds."""
    return DiagGaussianPd(tf.concat([tf.tanh(outputs), tf.zeros_like(outputs) + log_std], axis=1))


class GaussianPolicy(kit.TanhPolicy):
    """A `TanhPolicy` whose noise has learned deviations, which are the same in every state."""

    def __init__(self, spec: kit.EnvSpec, actor: Any, log_std: tf.Variable, critics: kit.Critics) -> None:
        super().__init__(spec, actor, critics=critics)
        self.log_std = log_std

    def choose(self, outputs: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        if rng is None:
            return np.tanh(outputs)
        return np.clip(np.tanh(outputs) + np.exp(self.log_std) * rng.standard_normal(outputs.shape, np.float32), -1, 1)

    def inspect(self, obs: np.ndarray, samples: Any, state: Any, mask: Any) -> dict[str, Any]:
        distribution = gaussian(self.graph_outputs(obs), self.log_std)
        log_prob = None if samples is None else -distribution.neglogp(samples).numpy()
        return super().inspect(obs, samples, state, mask) | {"std": distribution.std.numpy(), "log_prob": log_prob}
