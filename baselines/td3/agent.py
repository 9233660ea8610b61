"""TD3's networks and its gradient step."""

from typing import Any

from baselines import kit
from baselines.kit import tf

PENALISED_STEPS = 10_000


def smoothed_targets(
    batch: kit.Transitions, actor: Any, critics: kit.Critics, noise: tf.Tensor, noise_clip: float
) -> tf.Tensor:
    """By the lower of the target `critics`, for the target `actor`'s action with noise (equation 14 of the paper)."""
    actions = tf.tanh(actor(batch.next_obs)) + tf.clip_by_value(noise, -noise_clip, noise_clip)
    next_values = tf.reduce_min(critics(batch.next_obs, tf.clip_by_value(actions, -1, 1)), axis=0)
    return batch.returns + batch.discounts * next_values


class Agent:
    """A deterministic actor and two critics, each with a target. `learn` describes the settings."""

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        tau: float,
        policy_delay: int,
        action_noise: float,
        target_noise: float,
        target_noise_clip: float,
        output_l2: float = 0.0,
    ) -> None:
        network.set_defaults("mlp", num_hidden=256, activation="relu")
        self.actor, self.critics = network.actor(spec), network.critics(spec, 2)
        self.target_critics, self.target_actor = network.critics(spec, 2), network.actor(spec)
        kit.polyak([self.target_actor, self.target_critics], [self.actor, self.critics])
        self.actor_optimizer, self.critic_optimizer = kit.Adam(self.actor), kit.Adam(self.critics)
        self.policy = kit.TanhPolicy(spec, self.actor, critics=self.critics, noise=action_noise)
        self.tau, self.policy_delay, self.output_l2 = tau, policy_delay, output_l2
        self.target_noise, self.target_noise_clip = target_noise, target_noise_clip

    def update(self, batch: kit.Transitions, noise: tf.Tensor, lr: tf.Tensor) -> kit.Metrics:
        """One gradient step of the critics, and if it is due one of the actor. `noise` is standard normal."""
        noise = self.target_noise * noise
        targets = smoothed_targets(batch, self.target_actor, self.target_critics, noise, self.target_noise_clip)
        with tf.GradientTape() as tape:
            values = self.critics(batch.obs, batch.actions, training=True)
            loss = kit.squared_error(values, targets)
        metrics = {"loss/critic_loss": loss, "mean_q": tf.reduce_mean(values)}
        metrics = self.critic_optimizer.minimize(tape, loss, lr, metrics)
        is_due = tf.equal(self.critic_optimizer.steps % self.policy_delay, 0)
        tf.cond(is_due, lambda: self.update_actor_and_targets(batch.obs, lr), lambda: None)
        return metrics

    def update_actor_and_targets(self, obs: tf.Tensor, lr: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            outputs = self.actor(obs, training=True)
            loss = -tf.reduce_mean(self.critics[0](kit.with_actions(obs, tf.tanh(outputs))))
            if self.output_l2:  # young critics would drive the actor to the bounds, where tanh has no gradient
                share = tf.nn.relu(1 - tf.cast(self.critic_optimizer.steps, tf.float32) / PENALISED_STEPS)
                loss += share * self.output_l2 * tf.reduce_mean(tf.reduce_sum(tf.square(outputs), axis=1))
        self.actor_optimizer.minimize(tape, loss, lr)
        kit.polyak([self.target_actor, self.target_critics], [self.actor, self.critics], self.tau)
