"""DQN's networks, the loss of double Q-learning (van Hasselt et al., 2016, arXiv:1509.06461), and its gradient step."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines import kit
from baselines.common.tf_util import huber_loss
from baselines.kit import tf

MAX_NORM = 10.0


def double_q_targets(batch: kit.Transitions, next_online: tf.Tensor, next_target: tf.Tensor) -> tf.Tensor:
    """The online network picks the next action among those allowed, and the target network values it."""
    return batch.returns + batch.discounts * kit.at_actions(next_target, kit.best_allowed(next_online, batch.next_mask))


def td_loss(
    q_values: tf.Tensor, actions: tf.Tensor, targets: tf.Tensor, weights: tf.Tensor | None, huber: bool = True
) -> tuple[tf.Tensor, tf.Tensor]:
    """The weighted mean Huber or squared loss, and each row's unweighted error."""
    errors = kit.at_actions(q_values, actions) - tf.stop_gradient(targets)
    losses = huber_loss(errors) if huber else tf.square(errors) / 2
    return tf.reduce_mean(losses if weights is None else weights * losses), errors


def clip_each(gradient: tf.Tensor, variables: Sequence[tf.Variable]) -> tf.Tensor:
    """A flat gradient in which each variable's part has a norm of at most `MAX_NORM`."""
    return kit.flatten([kit.clip_norm(part, MAX_NORM) for part in kit.unflatten(gradient, variables)])


class Agent:
    """A Q-network and its target. `learn` describes the settings."""

    shaping = ("hiddens", "dueling", "layer_norm", "noisy_sigma")

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        hiddens: Sequence[int],
        dueling: bool,
        layer_norm: bool,
        noisy_sigma: float | None = None,
        huber: bool = True,
    ) -> None:
        num_actions = kit.action_count(spec)
        self.online, self.target = kit.online_and_target(
            lambda: kit.QNetwork(network.torso(spec), num_actions, hiddens, dueling, layer_norm, noisy_sigma)
        )
        self.optimizer = kit.Adam(self.online)
        self.policy = kit.QPolicy(spec, self.online)
        self.huber = huber

    def update(self, batch: kit.Transitions, weights: Any, noises: Sequence[Any], lr: tf.Tensor) -> kit.Metrics:
        """One gradient step. The importance weights may be None, as may the noise of each of the three passes."""
        choice_noise, target_noise, noise = noises
        next_online, next_target = self.online(batch.next_obs, choice_noise), self.target(batch.next_obs, target_noise)
        targets = double_q_targets(batch, next_online, next_target)
        with tf.GradientTape() as tape:
            q_values = self.online(batch.obs, noise, training=True)
            loss, errors = td_loss(q_values, batch.actions, targets, weights, self.huber)
        adam = self.optimizer
        (gradient,), metrics = adam.mean_over_ranks.with_metrics([adam.gradient(tape, loss)], {"loss": loss})
        adam.apply(clip_each(gradient, adam.variables), lr)
        return metrics | {"errors": errors}

    def update_target(self) -> None:
        kit.polyak(self.target, self.online)

    def __call__(
        self, ob: Any, stochastic: bool = True, update_eps: float = -1, *, action_mask: Any = None
    ) -> np.ndarray:
        """A batch of actions, for observations as the training env gives them.

        Args:
            ob: One observation or a batch.
            stochastic: Whether a share epsilon of the actions is random, and noisy layers have their noise.
            update_eps: Unless negative, the epsilon for later calls.
            action_mask: As in `predict`.
        """
        policy = self.policy
        next_epsilon = policy.epsilon if update_eps < 0 else kit.conform("update_eps", update_eps, kit.Fraction)
        fed = policy.fed(ob, {"action_mask": action_mask})
        samples, _ = policy.decide(policy.graph_outputs, *fed, policy.rng if stochastic else None)
        policy.epsilon = next_epsilon
        return policy.actions.to_env(samples)

    def step(self, observation: Any, **kwargs: Any) -> tuple[np.ndarray, None, None, None]:
        """(actions, None, None, None). It takes the keywords of a call, and ignores others."""
        known = {name: kwargs[name] for name in ("stochastic", "update_eps", "action_mask") if name in kwargs}
        return self(observation, **known), None, None, None
