"""SAC's networks, its losses and its gradient step."""

import math

from baselines import kit
from baselines.kit import tf


def soft_values(values: tf.Tensor, log_probs: tf.Tensor, temperature: tf.Tensor) -> tf.Tensor:
    """`values` is [critic, row]. The critics' targets bootstrap from this, and the actor maximises it."""
    return tf.reduce_min(values, axis=0) - temperature * log_probs


def temperature_loss(log_temperature: tf.Tensor, log_probs: tf.Tensor, target_entropy: float) -> tf.Tensor:
    return tf.exp(log_temperature) * tf.stop_gradient(-tf.reduce_mean(log_probs) - target_entropy)


class Agent:
    """A squashed Gaussian actor, two critics with their targets, and a temperature. `learn` describes the settings."""

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        tau: float,
        ent_coef: float | None,
        target_entropy: float | None,
        initial_ent_coef: float = 1.0,
    ) -> None:
        network.set_defaults("mlp", num_hidden=256, activation="relu")
        self.actor = network.actor(spec, outputs_per_action=2)
        self.critics, self.target_critics = network.critics(spec, 2), network.critics(spec, 2)
        kit.polyak(self.target_critics, self.critics)
        self.log_temperature = tf.Variable(math.log(initial_ent_coef))
        self.actor_optimizer, self.critic_optimizer = kit.Adam(self.actor), kit.Adam(self.critics)
        self.temperature_optimizer = kit.Adam(self.log_temperature)
        self.policy = kit.SquashedGaussianPolicy(spec, self.actor, critics=self.critics)
        self.tau, self.fixed_temperature = tau, ent_coef
        self.target_entropy = -self.policy.actions.size if target_entropy is None else target_entropy

    def update(self, batch: kit.Transitions, noise: tf.Tensor, next_noise: tf.Tensor, lr: tf.Tensor) -> kit.Metrics:
        """One gradient step of the critics, the actor and the temperature. The noises are standard normal."""
        fixed = self.fixed_temperature
        temperature = tf.exp(self.log_temperature) if fixed is None else tf.constant(fixed, tf.float32)
        next_actions, next_log_probs = kit.squashed_sample(self.actor(batch.next_obs), next_noise)
        next_values = soft_values(self.target_critics(batch.next_obs, next_actions), next_log_probs, temperature)
        with tf.GradientTape(persistent=True) as tape:
            actions, log_probs = kit.squashed_sample(self.actor(batch.obs, training=True), noise)
            actor_loss = -tf.reduce_mean(soft_values(self.critics(batch.obs, actions), log_probs, temperature))
            values = self.critics(batch.obs, batch.actions, training=True)
            critic_loss = kit.squared_error(values, batch.returns + batch.discounts * next_values)
            losses = {self.critic_optimizer: critic_loss, self.actor_optimizer: actor_loss}
            if fixed is None:
                losses[self.temperature_optimizer] = temperature_loss(
                    self.log_temperature, log_probs, self.target_entropy
                )
        metrics = {"loss/critic_loss": critic_loss, "loss/actor_loss": actor_loss}
        metrics = kit.minimize(
            tape, losses, lr, metrics | {"entropy": -tf.reduce_mean(log_probs), "ent_coef": temperature}
        )
        kit.polyak(self.target_critics, self.critics, self.tau)
        return metrics
