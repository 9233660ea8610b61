"""Ape-X's networks and its gradient step, which is that of double Q-learning on n-step returns."""

from collections.abc import Sequence

from baselines import kit
from baselines.deepq.agent import double_q_targets, td_loss
from baselines.kit import tf


class Agent:
    """A Q-network and its target. `learn` describes the settings."""

    shaping = ("hiddens", "dueling")

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        hiddens: Sequence[int],
        dueling: bool,
        max_grad_norm: float | None,
        target_update_period: int,
    ) -> None:
        num_actions = kit.action_count(spec)
        self.online, self.target = kit.online_and_target(
            lambda: kit.QNetwork(network.torso(spec), num_actions, hiddens, dueling)
        )
        self.optimizer = kit.Adam(self.online, max_grad_norm=max_grad_norm)
        self.policy = kit.QPolicy(spec, self.online, whole=True)
        self.target_update_period = target_update_period

    def update(self, batch: kit.Transitions, weights: tf.Tensor, lr: tf.Tensor) -> kit.Metrics:
        """One gradient step, and a copy to the target if that is due. It gives each row's error too."""
        targets = double_q_targets(batch, self.online(batch.next_obs), self.target(batch.next_obs))
        with tf.GradientTape() as tape:
            q_values = self.online(batch.obs, training=True)
            loss, errors = td_loss(q_values, batch.actions, targets, weights, huber=False)
        metrics = self.optimizer.minimize(tape, loss, lr, {"loss": loss, "mean_q": tf.reduce_mean(targets + errors)})
        is_due = tf.equal(self.optimizer.steps % self.target_update_period, 0)
        tf.cond(is_due, lambda: kit.polyak(self.target, self.online), lambda: None)
        return metrics | {"errors": errors}
