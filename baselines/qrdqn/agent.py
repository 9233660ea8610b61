"""QR-DQN's networks and its gradient step."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines import kit
from baselines.kit import tf

LEAST_PRIORITY = 1e-6  # so that every transition keeps a chance


class Agent:
    """A network of the return's evenly spaced quantiles, and its target. `learn` describes the settings."""

    shaping = ("hiddens", "dueling", "noisy_sigma", "num_quantiles")

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        num_quantiles: int,
        kappa: float,
        hiddens: Sequence[int],
        dueling: bool,
        noisy_sigma: float | None,
        double_q: bool,
        adam_epsilon: float,
        max_grad_norm: float | None,
    ) -> None:
        streams: dict[str, Any] = {"hiddens": hiddens, "dueling": dueling, "noisy_sigma": noisy_sigma}
        num_actions = kit.action_count(spec)
        self.online, self.target = kit.online_and_target(
            lambda: kit.ReturnNetwork(network.torso(spec), num_actions, **streams, shape=(num_quantiles,))
        )
        self.optimizer = kit.Adam(self.online, epsilon=adam_epsilon, max_grad_norm=max_grad_norm)
        self.policy = kit.ReturnPolicy(spec, self.online)
        self.taus, self.kappa, self.double_q = kit.midpoints(num_quantiles), kappa, double_q

    def draw_noises(self, rng: np.random.Generator, steps: int) -> tuple[Any, ...]:
        """The noisy layers' noise in some steps: for choosing the next action, for its return and for the loss."""
        return tuple(self.online.draw_noise(rng, steps, 1) for _ in range(3))

    def update(self, batch: kit.Transitions, weights: Any, noises: Any, lr: tf.Tensor) -> kit.Metrics:
        """One gradient step. `weights` are importance weights or None, and the metrics hold the new priorities."""
        online, target, (choice_noise, target_noise, noise) = self.online, self.target, noises
        next_features = target.features(batch.next_obs)
        chooser, features = (online, online.features(batch.next_obs)) if self.double_q else (target, next_features)
        next_actions = kit.best_allowed(online.means(chooser.outputs(features, choice_noise)), batch.next_mask)
        next_quantiles = kit.at_actions(target.outputs(next_features, target_noise), next_actions)
        targets = batch.returns[:, None] + batch.discounts[:, None] * next_quantiles
        with tf.GradientTape() as tape:
            outputs = online.outputs(online.features(batch.obs, training=True), noise)
            quantiles = kit.at_actions(outputs, batch.actions)
            losses = kit.quantile_losses(quantiles, self.taus, targets, self.kappa)
            loss = tf.reduce_mean(losses if weights is None else weights * losses)
        metrics = self.optimizer.minimize(tape, loss, lr, {"loss": loss, "mean_q": tf.reduce_mean(quantiles)})
        return metrics | {"priorities": tf.maximum(losses, LEAST_PRIORITY)}

    def update_target(self) -> None:
        kit.polyak(self.target, self.online)
