"""D4PG's networks, its losses and its gradient step."""

from typing import Any

from baselines import kit
from baselines.kit import keras, tf


def actor_loss(actions: tf.Tensor, slopes: tf.Tensor, max_norm: float | None) -> tf.Tensor:
    """A loss whose gradient moves each row's action up its slope dQ/da, of which the length is clipped."""
    if max_norm is not None:
        slopes *= max_norm / tf.maximum(tf.norm(slopes, axis=1, keepdims=True), max_norm)
    return -tf.reduce_mean(tf.reduce_sum(tf.stop_gradient(slopes) * actions, axis=1))


class Agent:
    """A deterministic actor, a critic of logits and their atoms, each with a target. `learn` describes the settings."""

    shaping = ("v_min", "v_max", "num_atoms")

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        v_min: float | None,
        v_max: float | None,
        num_atoms: int,
        action_noise: float,
        max_grad_norm: float | None,
        max_action_grad_norm: float | None,
        target_update_period: int,
    ) -> None:
        network.set_defaults("mlp", num_hidden=256, activation="relu")
        size = kit.unit_actions(spec).size

        def make() -> tuple[kit.Atoms, Any, Any]:
            near_zero = keras.initializers.VarianceScaling(1e-4)  # the first actions are far from where tanh is flat
            actor = network.with_head(spec, keras.layers.Dense(size, kernel_initializer=near_zero))
            critic = network.with_head(spec, keras.layers.Dense(num_atoms), action_size=size)
            return kit.Atoms(v_min, v_max, num_atoms), actor, critic

        self.online, self.target = kit.online_and_target(make, torsos=2)
        self.atoms, self.actor, self.critic = self.online
        self.target_atoms, self.target_actor, self.target_critic = self.target
        # Its gradient is in the units of the env's rewards, which the usual epsilon could outweigh.
        self.actor_optimizer = kit.Adam(self.actor, epsilon=1e-16, max_grad_norm=max_grad_norm)
        self.critic_optimizer = kit.Adam(self.critic, max_grad_norm=max_grad_norm)
        self.policy = kit.TanhPolicy(spec, self.actor, critics=self.mean_returns, noise=action_noise)
        self.max_action_grad_norm, self.target_update_period = max_action_grad_norm, target_update_period

    def mean_returns(self, obs: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        """The Q-values of the one critic, [1, row]."""
        return self.atoms.mean(self.critic(kit.with_actions(obs, actions)))[None]

    def update(self, batch: kit.Transitions, lr: tf.Tensor) -> kit.Metrics:
        """One gradient step of the critic and the actor, and if it is due a copy to the targets."""
        next_actions = tf.tanh(self.target_actor(batch.next_obs))
        next_probs = tf.nn.softmax(self.target_critic(kit.with_actions(batch.next_obs, next_actions)))
        returns = batch.returns[:, None] + batch.discounts[:, None] * self.target_atoms.tensor()
        targets = kit.project(next_probs, returns, self.atoms.tensor())
        with tf.GradientTape(persistent=True) as tape:
            actions = tf.tanh(self.actor(batch.obs, training=True))
            values = self.mean_returns(batch.obs, actions)
            with tape.stop_recording():
                slopes = tape.gradient(values, actions)
            logits = self.critic(kit.with_actions(batch.obs, batch.actions), training=True)
            critic_loss = tf.reduce_mean(kit.cross_entropy(logits, targets))
            losses = {
                self.critic_optimizer: critic_loss,
                self.actor_optimizer: actor_loss(actions, slopes, self.max_action_grad_norm),
            }
        metrics = {"loss/critic_loss": critic_loss, "mean_q": tf.reduce_mean(self.atoms.mean(logits))}
        metrics = kit.minimize(tape, losses, lr, metrics | kit.end_masses(next_probs, returns, self.atoms.tensor()))
        is_due = tf.equal(self.critic_optimizer.steps % self.target_update_period, 0)
        tf.cond(is_due, lambda: kit.polyak(self.target, self.online), lambda: None)
        return metrics
