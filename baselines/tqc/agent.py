"""TQC's networks, its losses and its gradient step."""

import numpy as np

from baselines import kit
from baselines.kit import tf


def lowest(quantiles: tf.Tensor, count: int) -> tf.Tensor:
    """So many of all critics' `quantiles` [critic, row, quantile], as [row, count]."""
    return -tf.math.top_k(-pooled(quantiles), count).values


def pooled(quantiles: tf.Tensor) -> tf.Tensor:
    return tf.concat(tf.unstack(quantiles), axis=1)


def critic_loss(quantiles: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    """The quantile Huber loss, as a mean over critics, rows, quantiles and targets."""
    taus = np.tile(kit.midpoints(quantiles.shape[2]), quantiles.shape[0])
    return tf.reduce_mean(kit.quantile_losses(pooled(quantiles), taus, targets, kappa=1)) / taus.size


class Agent:
    """Train a policy with TQC, and return the model. It is SAC whose critics give quantiles of the return.

    Args:
        num_quantiles: Those of each critic.
        dropped_quantiles: For each critic, so many of the highest of all critics' quantiles are left out of the
            targets. More make the values more pessimistic.
    """

    kept = ("num_critics", "critic_dropout", "critic_layer_norm", "use_sde", "shared_encoder", "num_quantiles")

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        tau: float,
        ent_coef: float | None,
        target_entropy: float | None,
        initial_ent_coef: float,
        policy_delay: int,
        num_critics: int,
        critic_dropout: float,
        critic_layer_norm: bool,
        use_sde: bool,
        action_prior: float = 0.0,
        shared_encoder: bool | None = False,
        views: int = 1,
        num_quantiles: kit.Count = 25,
        dropped_quantiles: kit.Natural = 2,
    ) -> None:
        if dropped_quantiles >= num_quantiles:
            raise kit.UsageError(f"dropped_quantiles leaves none of the {num_quantiles} num_quantiles. Lower it.")
        network.set_defaults("mlp", num_hidden=256, activation="relu")
        self.encoder = kit.SharedEncoder(spec, network, shared_encoder)
        self.actor = network.actor(spec, 2, head=kit.SdeHead(kit.unit_actions(spec).size) if use_sde else None)
        self.critics, self.target_critics = (
            network.critics(spec, num_critics, num_quantiles, dropout=critic_dropout, layer_norm=critic_layer_norm)
            for _ in range(2)
        )
        kit.polyak(self.target_critics, self.critics)
        self.policy = (kit.SquashedSdePolicy if use_sde else kit.SquashedGaussianPolicy)(
            spec, *self.encoder.layers, self.actor, critics=lambda obs, a: self.critics(self.encoder(obs), a)
        )
        self.temperature = kit.Temperature(self.policy.actions.size, ent_coef, target_entropy, initial_ent_coef)
        self.actor_optimizer, self.critic_optimizer = kit.Adam(self.actor), kit.Adam(self.critics, self.encoder.layers)
        self.tau, self.policy_delay, self.always_drops = tau, policy_delay, critic_dropout > 0
        self.action_prior, self.views = action_prior, views
        self.num_targets = num_critics * (num_quantiles - dropped_quantiles)

    def targets(self, batch: kit.Transitions, next_quantiles: tf.Tensor, entropy_terms: tf.Tensor) -> tf.Tensor:
        soft_quantiles = lowest(next_quantiles, self.num_targets) - entropy_terms[:, None]
        return batch.returns[:, None] + batch.discounts[:, None] * soft_quantiles

    def update(self, batch: kit.Transitions, noise: tf.Tensor, next_noise: tf.Tensor, lr: tf.Tensor) -> kit.Metrics:
        """One gradient step of the critics, and if it is due one of the actor. The noises are standard normal."""
        temperature = self.temperature()
        next_obs, next_obs_of_target = self.encoder.with_target(batch.next_obs)
        next_actions, next_log_probs = kit.squashed_sample(self.actor(next_obs), next_noise)
        next_quantiles = self.target_critics.outputs(next_obs_of_target, next_actions, self.always_drops)
        targets = kit.mean_of_views(self.targets(batch, next_quantiles, temperature * next_log_probs), self.views)
        with tf.GradientTape() as tape:
            obs = self.encoder(batch.obs, training=True)
        of_actor = self.critic_optimizer.every(self.policy_delay, lambda: self.update_actor(obs, noise, lr))
        with tape:
            loss = critic_loss(self.critics.outputs(obs, batch.actions, training=True), targets)
        metrics = {"loss/critic_loss": loss, "entropy": -tf.reduce_mean(next_log_probs), "ent_coef": temperature}
        metrics = self.critic_optimizer.minimize(tape, loss, lr, metrics)
        kit.polyak(self.target_critics, self.critics, self.tau)
        self.encoder.move_target(self.tau)
        return metrics | of_actor

    def update_actor(self, obs: tf.Tensor, noise: tf.Tensor, lr: tf.Tensor) -> kit.Metrics:
        """It follows the mean of all quantiles, with no minimum and none left out."""
        with tf.GradientTape(persistent=True) as tape:
            actions, log_probs = kit.squashed_sample(self.actor(obs, training=True), noise)
            loss = tf.reduce_mean(self.temperature() * log_probs - self.critics(obs, actions, self.always_drops))
            if self.action_prior:
                loss += self.action_prior * kit.gaussian_prior(actions)
            losses = {self.actor_optimizer: loss} | self.temperature.losses(log_probs)
        return kit.minimize(tape, losses, lr, {"loss/actor_loss": loss})
