"""The network and the gradient step of C51, which are Rainbow's too."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from baselines import kit
from baselines.kit import tf

PRIORITY_RANGE = (1e-6, 100)  # above 0, so that every transition keeps a chance


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


class CategoricalNetwork(kit.ReturnNetwork):
    """A Q-network whose outputs are the logits of its atoms, so that duelling comes before the softmax."""

    mirrored_atoms: np.ndarray

    def __init__(self, atoms: kit.Atoms, torso: Any, num_actions: int, **streams: Any) -> None:
        super().__init__(torso, num_actions, **streams, shape=atoms.array().shape)
        self.atoms = atoms

    def means(self, outputs: Any) -> Any:
        return softmax(outputs) @ self.mirrored_atoms if self.ops is np else self.atoms.mean(outputs)

    def distribution(self, outputs: np.ndarray) -> kit.ReturnDistribution:
        return kit.ReturnDistribution(np.broadcast_to(self.atoms.array(), outputs.shape).copy(), softmax(outputs))

    def in_numpy(self, mirror: kit.Mirror) -> Self | None:
        if twin := super().in_numpy(mirror):
            twin.mirrored_atoms = self.atoms.array(mirror)
        return twin


class Agent:
    """A network of the probabilities of fixed returns, and its target. `learn` describes the settings."""

    shaping = ("hiddens", "dueling", "noisy_sigma", "v_min", "v_max", "num_atoms")

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        v_min: float | None,
        v_max: float | None,
        num_atoms: int,
        hiddens: Sequence[int],
        dueling: bool,
        noisy_sigma: float | None,
        double_q: bool,
        adam_epsilon: float,
        max_grad_norm: float | None,
    ) -> None:
        streams: dict[str, Any] = {"hiddens": hiddens, "dueling": dueling, "noisy_sigma": noisy_sigma}
        num_actions = kit.action_count(spec)

        def make() -> CategoricalNetwork:
            torso = network.torso(spec)  # before any other variable, so that it can choose the number of threads
            return CategoricalNetwork(kit.Atoms(v_min, v_max, num_atoms), torso, num_actions, **streams)

        self.online, self.target = kit.online_and_target(make)
        self.optimizer = kit.Adam(self.online, epsilon=adam_epsilon, max_grad_norm=max_grad_norm)
        self.policy = kit.ReturnPolicy(spec, self.online)
        self.double_q = double_q

    def draw_noises(self, rng: np.random.Generator, steps: int) -> tuple[Any, ...]:
        """The noisy layers' noise in some steps: for choosing the next action, for its return and for the loss."""
        return tuple(self.online.draw_noise(rng, steps, 1) for _ in range(3))

    def update(self, batch: kit.Transitions, weights: Any, noises: Any, lr: tf.Tensor) -> kit.Metrics:
        """One gradient step. `weights` are importance weights or None, and the metrics hold the new priorities."""
        online, target, (choice_noise, target_noise, noise) = self.online, self.target, noises
        next_features = target.features(batch.next_obs)
        chooser, features = (online, online.features(batch.next_obs)) if self.double_q else (target, next_features)
        next_actions = kit.best_allowed(online.means(chooser.outputs(features, choice_noise)), batch.next_mask)
        next_probs = tf.nn.softmax(kit.at_actions(target.outputs(next_features, target_noise), next_actions))
        returns = batch.returns[:, None] + batch.discounts[:, None] * target.atoms.tensor()
        targets = kit.project(next_probs, returns, online.atoms.tensor())
        with tf.GradientTape() as tape:
            logits = kit.at_actions(online.outputs(online.features(batch.obs, training=True), noise), batch.actions)
            losses = kit.cross_entropy(logits, targets)
            loss = tf.reduce_mean(losses if weights is None else weights * losses)
        metrics = {"loss": loss, "mean_q": tf.reduce_mean(online.means(logits))}
        metrics |= kit.end_masses(next_probs, returns, online.atoms.tensor())
        metrics = self.optimizer.minimize(tape, loss, lr, metrics)
        return metrics | {"priorities": tf.clip_by_value(losses, *PRIORITY_RANGE)}

    def update_target(self) -> None:
        kit.polyak(self.target, self.online)
