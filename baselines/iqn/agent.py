"""IQN's network, its random taus and its gradient step."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from baselines import kit
from baselines.kit import keras, tf

LEAST_PRIORITY = 1e-6  # so that every transition keeps a chance


class ImplicitNetwork(kit.ReturnNetwork):
    """A Q-network whose streams run once for each tau, on the state's features times that tau's embedding."""

    def __init__(self, torso: Any, num_actions: int, num_cosines: int, num_taus: int, **streams: Any) -> None:
        super().__init__(torso, num_actions, **streams)
        self.width, self.acting_taus = torso.output_shape[-1], kit.midpoints(num_taus)
        self.frequencies = np.pi * np.arange(1, num_cosines + 1, dtype=np.float32)
        self.embedding = keras.Sequential([keras.Input((num_cosines,)), keras.layers.Dense(self.width, "relu")])

    def outputs(self, features: Any, noise: Any = None, taus: Any = None) -> Any:
        """Quantiles [row, action, tau], for `taus` that are [row, tau]. By default those are evenly spaced."""
        ops, taus = self.ops, self.acting_taus if taus is None else taus
        count = taus.shape[1]
        embeddings = self.embedding(ops.cos(ops.reshape(taus, (-1, 1)) * self.frequencies))
        mixed = features[:, None] * ops.reshape(embeddings, (-1, count, self.width))
        if noise is not None and noise.shape[0] != 1:
            noise = ops.repeat(noise, count, axis=0)
        quantiles = super().outputs(ops.reshape(mixed, (-1, self.width)), noise)
        return ops.transpose(ops.reshape(quantiles, (-1, count, self.num_actions)), (0, 2, 1))

    def in_numpy(self, mirror: kit.Mirror) -> Self | None:
        if twin := super().in_numpy(mirror):
            twin.embedding = kit.twin_of([self.embedding], self.frequencies.shape, mirror) or self.embedding
        return twin


class Agent:
    """A network of the return's quantile function, and its target. `learn` describes the settings."""

    shaping = ("hiddens", "dueling", "noisy_sigma", "num_cosines")
    kept = ("num_action_quantiles",)

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        num_quantiles: int,
        num_target_quantiles: int,
        num_action_quantiles: int,
        num_cosines: int,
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
            lambda: ImplicitNetwork(network.torso(spec), num_actions, num_cosines, num_action_quantiles, **streams)
        )
        self.optimizer = kit.Adam(self.online, epsilon=adam_epsilon, max_grad_norm=max_grad_norm)
        self.policy = kit.ReturnPolicy(spec, self.online)
        self.tau_counts = (num_action_quantiles, num_target_quantiles, num_quantiles)
        self.kappa, self.double_q = kappa, double_q

    def draw_noises(self, rng: np.random.Generator, steps: int) -> tuple[Any, ...]:
        """The noisy layers' noise in some steps: for choosing the next action, for its return and for the loss."""
        return tuple(self.online.draw_noise(rng, steps, 1) for _ in range(3))

    def draw_taus(self, rng: np.random.Generator, steps: int, batch_size: int) -> tuple[np.ndarray, ...]:
        """Each row's taus, for the same three passes."""
        return tuple(rng.random((steps, batch_size, count), np.float32) for count in self.tau_counts)

    def update(self, batch: kit.Transitions, weights: Any, noises: Any, all_taus: Any, lr: tf.Tensor) -> kit.Metrics:
        """One gradient step. `weights` are importance weights or None, and the metrics hold the new priorities."""
        online, target, (choice_noise, target_noise, noise) = self.online, self.target, noises
        choice_taus, target_taus, taus = all_taus
        next_features = target.features(batch.next_obs)
        chooser, features = (online, online.features(batch.next_obs)) if self.double_q else (target, next_features)
        next_actions = kit.best_allowed(
            online.means(chooser.outputs(features, choice_noise, choice_taus)), batch.next_mask
        )
        next_quantiles = kit.at_actions(target.outputs(next_features, target_noise, target_taus), next_actions)
        targets = batch.returns[:, None] + batch.discounts[:, None] * next_quantiles
        with tf.GradientTape() as tape:
            outputs = online.outputs(online.features(batch.obs, training=True), noise, taus)
            quantiles = kit.at_actions(outputs, batch.actions)
            losses = kit.quantile_losses(quantiles, taus, targets, self.kappa)
            loss = tf.reduce_mean(losses if weights is None else weights * losses)
        metrics = self.optimizer.minimize(tape, loss, lr, {"loss": loss, "mean_q": tf.reduce_mean(quantiles)})
        return metrics | {"priorities": tf.maximum(losses, LEAST_PRIORITY)}

    def update_target(self) -> None:
        kit.polyak(self.target, self.online)
