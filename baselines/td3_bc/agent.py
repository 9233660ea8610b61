"""TD3+BC's networks and its gradient step."""

from baselines import kit
from baselines.kit import tf
from baselines.td3.agent import smoothed_targets


def actor_loss(values: tf.Tensor, actions: tf.Tensor, data_actions: tf.Tensor, alpha: float) -> tf.Tensor:
    """Dividing by the values' size makes `alpha` independent of their unit."""
    value = tf.math.divide_no_nan(tf.reduce_mean(values), tf.stop_gradient(tf.reduce_mean(tf.abs(values))))
    return tf.reduce_mean(tf.square(actions - data_actions)) - alpha * value


class Agent:
    """A deterministic actor and two critics, each with a target. `learn` describes the settings."""

    kept = ("normalize_rewards",)

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        alpha: float,
        tau: float,
        policy_delay: int,
        target_noise: float,
        target_noise_clip: float,
        normalize_rewards: bool,
    ) -> None:
        network.set_defaults("mlp", num_hidden=256, activation="relu")
        self.actor, self.target_actor = network.actor(spec), network.actor(spec)
        self.critics, self.target_critics = (network.critics(spec, 2, reads_normalizer=False) for _ in range(2))
        kit.polyak([self.target_actor, self.target_critics], [self.actor, self.critics])
        self.actor_optimizer, self.critic_optimizer = kit.Adam(self.actor), kit.Adam(self.critics)
        self.policy = kit.TanhPolicy(spec, self.actor, critics=self.critics)
        self.alpha, self.tau, self.policy_delay, self.normalize_rewards = alpha, tau, policy_delay, normalize_rewards
        self.target_noise, self.target_noise_clip = target_noise, target_noise_clip
        self.value_unit: float | None = None
        """The reward that counts as 1. The first data that it learns from sets it."""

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
        tf.cond(is_due, lambda: self.update_actor_and_targets(batch, lr), lambda: None)
        return metrics

    def update_actor_and_targets(self, batch: kit.Transitions, lr: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            actions = tf.tanh(self.actor(batch.obs, training=True))
            loss = actor_loss(self.critics[0](kit.with_actions(batch.obs, actions)), actions, batch.actions, self.alpha)
        self.actor_optimizer.minimize(tape, loss, lr)
        kit.polyak([self.target_actor, self.target_critics], [self.actor, self.critics], self.tau)
