"""SAC's networks, its losses and its gradient step."""

from baselines import kit
from baselines.kit import tf


class Agent:
    """A squashed Gaussian actor, critics with their targets, and a temperature. `learn` describes the settings."""

    kept = ("num_critics", "critic_dropout", "critic_layer_norm", "use_sde", "shared_encoder")

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        tau: float,
        ent_coef: float | None,
        target_entropy: float | None,
        initial_ent_coef: float = 1.0,
        policy_delay: int = 1,
        num_critics: int = 2,
        critic_dropout: float = 0.0,
        critic_layer_norm: bool = False,
        use_sde: bool = False,
        action_prior: float = 0.0,
        shared_encoder: bool | None = False,
        views: int = 1,
    ) -> None:
        network.set_defaults("mlp", num_hidden=256, activation="relu")
        self.encoder = kit.SharedEncoder(spec, network, shared_encoder)
        self.actor = network.actor(spec, 2, head=kit.SdeHead(kit.unit_actions(spec).size) if use_sde else None)
        self.critics, self.target_critics = (
            network.critics(spec, num_critics, dropout=critic_dropout, layer_norm=critic_layer_norm) for _ in range(2)
        )
        kit.polyak(self.target_critics, self.critics)
        self.policy = (kit.SquashedSdePolicy if use_sde else kit.SquashedGaussianPolicy)(
            spec, *self.encoder.layers, self.actor, critics=lambda obs, a: self.critics(self.encoder(obs), a)
        )
        self.temperature = kit.Temperature(self.policy.actions.size, ent_coef, target_entropy, initial_ent_coef)
        self.log_temperature = self.temperature.log  # its name in a model's file
        self.actor_optimizer, self.critic_optimizer = kit.Adam(self.actor), kit.Adam(self.critics, self.encoder.layers)
        self.tau, self.policy_delay, self.action_prior, self.views = tau, policy_delay, action_prior, views
        self.always_drops = critic_dropout > 0  # in the targets and in the actor's loss too, as DroQ has it

    def update(self, batch: kit.Transitions, noise: tf.Tensor, next_noise: tf.Tensor, lr: tf.Tensor) -> kit.Metrics:
        """One gradient step of the critics, and if it is due one of the actor. The noises are standard normal."""
        temperature = self.temperature()
        next_obs, next_obs_of_target = self.encoder.with_target(batch.next_obs)
        next_actions, next_log_probs = kit.squashed_sample(self.actor(next_obs), next_noise)
        next_values = tf.reduce_min(self.target_critics(next_obs_of_target, next_actions, self.always_drops), axis=0)
        targets = batch.returns + batch.discounts * (next_values - temperature * next_log_probs)
        targets = kit.mean_of_views(targets, self.views)
        with tf.GradientTape() as tape:
            obs = self.encoder(batch.obs, training=True)
        of_actor = self.critic_optimizer.every(self.policy_delay, lambda: self.update_actor(obs, noise, lr))
        with tape:
            loss = kit.squared_error(self.critics(obs, batch.actions, training=True), targets) * self.views
        metrics = {"loss/critic_loss": loss, "entropy": -tf.reduce_mean(next_log_probs), "ent_coef": temperature}
        metrics = self.critic_optimizer.minimize(tape, loss, lr, metrics)
        kit.polyak(self.target_critics, self.critics, self.tau)
        self.encoder.move_target(self.tau)
        return metrics | of_actor

    def update_actor(self, obs: tf.Tensor, noise: tf.Tensor, lr: tf.Tensor) -> kit.Metrics:
        with tf.GradientTape(persistent=True) as tape:
            actions, log_probs = kit.squashed_sample(self.actor(obs, training=True), noise)
            values = tf.reduce_min(self.critics(obs, actions, self.always_drops), axis=0)
            loss = tf.reduce_mean(self.temperature() * log_probs - values)
            if self.action_prior:
                loss += self.action_prior * kit.gaussian_prior(actions)
            losses = {self.actor_optimizer: loss} | self.temperature.losses(log_probs)
        return kit.minimize(tape, losses, lr, {"loss/actor_loss": loss})
