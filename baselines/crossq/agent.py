"""CrossQ's networks, its losses and its gradient step."""

from baselines import kit
from baselines.kit import tf


class Agent:
    """A squashed Gaussian actor, critics without targets, and a temperature. `learn` describes the settings."""

    kept = ("num_critics",)

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        ent_coef: float | None,
        target_entropy: float | None,
        initial_ent_coef: float,
        policy_delay: int,
        num_critics: int,
        adam_beta1: float,
        renorm_warm_up: int,
    ) -> None:
        def renormalized(inputs: tf.Tensor) -> tf.Tensor:
            return kit.BatchRenormalization(renorm_warm_up)(inputs)

        if network.name == "mlp" and "num_hidden" not in network.options:
            network.set_defaults("mlp", num_hidden=256, critic_hidden=1024)
        network.set_defaults("mlp", activation="relu")
        self.actor = network.actor(spec, outputs_per_action=2, before_dense=renormalized)
        self.critics = network.critics(spec, num_critics, before_dense=renormalized)
        self.policy = kit.SquashedGaussianPolicy(spec, self.actor, critics=self.critics)
        self.temperature = kit.Temperature(self.policy.actions.size, ent_coef, target_entropy, initial_ent_coef)
        self.actor_optimizer, self.critic_optimizer = (
            kit.Adam(x, beta1=adam_beta1) for x in (self.actor, self.critics)
        )
        self.policy_delay = policy_delay

    def update(self, batch: kit.Transitions, noise: tf.Tensor, next_noise: tf.Tensor, lr: tf.Tensor) -> kit.Metrics:
        """One gradient step of the critics, and if it is due one of the actor. The noises are standard normal."""
        temperature = self.temperature()
        next_actions, next_log_probs = kit.squashed_sample(self.actor(batch.next_obs), next_noise)
        of_actor = self.critic_optimizer.every(self.policy_delay, lambda: self.update_actor(batch.obs, noise, lr))
        # One pass for both halves, so that the same statistics normalise them. That is what replaces the targets.
        obs, actions = tf.concat([batch.obs, batch.next_obs], 0), tf.concat([batch.actions, next_actions], 0)
        with tf.GradientTape() as tape:
            values, next_values = tf.split(self.critics(obs, actions, training=True), 2, axis=1)
            soft_values = tf.reduce_min(next_values, axis=0) - temperature * next_log_probs
            loss = kit.squared_error(values, batch.returns + batch.discounts * soft_values)
        metrics = {"loss/critic_loss": loss, "entropy": -tf.reduce_mean(next_log_probs), "ent_coef": temperature}
        return self.critic_optimizer.minimize(tape, loss, lr, metrics) | of_actor

    def update_actor(self, obs: tf.Tensor, noise: tf.Tensor, lr: tf.Tensor) -> kit.Metrics:
        """The critics are in inference mode, so their statistics stay as they are."""
        with tf.GradientTape(persistent=True) as tape:
            actions, log_probs = kit.squashed_sample(self.actor(obs, training=True), noise)
            loss = tf.reduce_mean(self.temperature() * log_probs - tf.reduce_min(self.critics(obs, actions), axis=0))
            losses = {self.actor_optimizer: loss} | self.temperature.losses(log_probs)
        return kit.minimize(tape, losses, lr, {"loss/actor_loss": loss})
