"""R2D2's policy, its loss and its gradient step. Tensors are [time, sequence, ...]."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from baselines import kit
from baselines.kit import tf

from .network import RecurrentQNetwork

WIDE_LSTM = 256
SLOPE = 1e-3


def rescale(values: tf.Tensor) -> tf.Tensor:
    """Roughly a signed square root, so that rewards need no clipping (Pohlen et al., 2018, arXiv:1805.11593)."""
    return tf.sign(values) * (tf.sqrt(tf.abs(values) + 1) - 1) + SLOPE * values


def unscale(rescaled: tf.Tensor) -> tf.Tensor:
    """The inverse of `rescale`. The usual formula for this root of a quadratic loses half of float32's digits."""
    constant = tf.abs(rescaled) + 1 + SLOPE
    return tf.sign(rescaled) * (tf.square(2 * constant / (1 + tf.sqrt(1 + 4 * SLOPE * constant))) - 1)


def td_errors(batch: kit.Sequences, online: tf.Tensor, target: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each trained step's error, which is 0 for padding, and its Q-value. Both are rescaled.

    `online` and `target` are the networks' outputs after the burn-in.
    """
    length, sequences = batch.actions.shape
    next_actions = kit.best_allowed(_rows(online[1:]), None if batch.mask is None else _rows(batch.mask))
    next_values = unscale(kit.at_actions(_rows(target[1:]), next_actions))
    following = tf.gather(next_values, batch.bootstraps * sequences + tf.range(sequences))
    targets = tf.stop_gradient(rescale(batch.returns + batch.discounts * following))
    taken = tf.reshape(kit.at_actions(_rows(online[:length]), _rows(batch.actions)), (length, sequences))
    return tf.where(batch.is_real, targets - taken, 0.0), taken


def mean_of_real(values: tf.Tensor, is_real: tf.Tensor, axis: int | None = None) -> tf.Tensor:
    return tf.reduce_sum(tf.where(is_real, values, 0.0), axis) / tf.reduce_sum(tf.cast(is_real, tf.float32), axis)


def priorities(errors: tf.Tensor, is_real: tf.Tensor, eta: float) -> tf.Tensor:
    """One for each sequence. By the mean alone, a long one would hide its few large errors."""
    sizes = tf.where(is_real, tf.abs(errors), 0.0)
    return eta * tf.reduce_max(sizes, axis=0) + (1 - eta) * mean_of_real(sizes, is_real, axis=0)


def _rows(sequences: tf.Tensor) -> tf.Tensor:
    return tf.reshape(sequences, (-1, *sequences.shape[2:]))


class Policy(kit.QPolicy):
    """An epsilon-greedy policy whose state is that of the LSTM, and then the action that it last chose.

    With `takes_reward` a last column follows. It is left at 0, and the caller puts that action's reward there.
    """

    def __init__(self, spec: kit.EnvSpec, online: RecurrentQNetwork, whole: bool = False) -> None:
        super().__init__(spec, online)
        self._whole, self.takes_reward = whole, online.reward_factor is not None
        self.state_width = online.memory_width + online.num_actions + self.takes_reward
        self.initial_state = np.zeros((1, self.state_width), np.float32)

    def in_numpy(self, mirror: kit.Mirror) -> Callable[..., Any] | None:
        return self.online.in_numpy(mirror, self._whole)

    def remember(self, state: Any, samples: Any) -> Any:
        is_chosen = samples[:, None] == np.arange(self.online.num_actions + self.takes_reward)
        if isinstance(state, np.ndarray):
            return np.concatenate([state, is_chosen], axis=1)
        return tf.concat([state, tf.cast(is_chosen, tf.float32)], axis=1)

    def fed(self, observation: Any, feed: dict[str, Any], width: int | None = None) -> tuple[np.ndarray, Any, Any]:
        """`step` and `value` also take the keyword reward, as `predict` does."""
        obs, state, mask = super().fed(observation, feed, width)
        return obs, kit.with_reward(state, feed.get("reward")) if self.takes_reward else state, mask

    def q_values(self, obs: np.ndarray, state: Any = None) -> np.ndarray:
        return unscale(self.graph_outputs(obs, state)[0]).numpy()


class Agent:
    """A recurrent Q-network and its target. `learn` describes the settings."""

    shaping = ("nlstm", "hiddens", "dueling")
    kept = ("previous_reward",)

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        nlstm: int,
        hiddens: Sequence[int],
        dueling: bool,
        burn_in: int,
        priority_eta: float,
        adam_epsilon: float,
        max_grad_norm: float | None,
        target_update_period: int,
        acts_on_whole_values: bool = False,
        previous_reward: bool = False,
    ) -> None:
        num_actions = kit.action_count(spec)
        if nlstm >= WIDE_LSTM:
            kit.use_all_cores()
        self.online, self.target = kit.online_and_target(
            lambda: RecurrentQNetwork(
                network.torso(spec, recurrent=True), num_actions, nlstm, hiddens, dueling, previous_reward
            )
        )
        self.optimizer = kit.Adam(self.online, epsilon=adam_epsilon, max_grad_norm=max_grad_norm)
        self.policy = Policy(spec, self.online, acts_on_whole_values)
        self.burn_in, self.priority_eta, self.target_update_period = burn_in, priority_eta, target_update_period

    def update(self, batch: kit.Sequences, weights: tf.Tensor, lr: tf.Tensor) -> kit.Metrics:
        """One gradient step, and a copy to the target if that is due. It gives the sequences' new priorities too."""
        burn_in, fed, memory = self.burn_in, (batch.obs, batch.previous_actions, batch.starts), batch.memories
        early_rewards = rewards = batch.previous_rewards
        if rewards is not None:
            self.fix_reward_factor(rewards)
            early_rewards, rewards = rewards[:burn_in], rewards[burn_in:]
        target = self.target.q_values(self.target.unroll(*fed, memory, batch.previous_rewards)[0][burn_in:])
        if burn_in:
            obs, previous_actions, starts = (part[:burn_in] for part in fed)
            _, memory = self.online.unroll(obs, previous_actions, starts, memory, early_rewards)
        with tf.GradientTape() as tape:
            obs, previous_actions, starts = (part[burn_in:] for part in fed)
            features, _ = self.online.unroll(obs, previous_actions, starts, memory, rewards, training=True)
            errors, q_values = td_errors(batch, self.online.q_values(features), target)
            loss = mean_of_real(weights * tf.square(errors) / 2, batch.is_real)
        metrics = {"loss": loss, "mean_q": mean_of_real(unscale(q_values), batch.is_real)}
        metrics = self.optimizer.minimize(tape, loss, lr, metrics)
        is_due = tf.equal(self.optimizer.steps % self.target_update_period, 0)
        tf.cond(is_due, lambda: kit.polyak(self.target, self.online), lambda: None)
        return metrics | {"priorities": priorities(errors, batch.is_real, self.priority_eta)}

    def fix_reward_factor(self, rewards: tf.Tensor) -> None:
        """The first rewards other than 0 get a mean size of 1. It then stays, so that stored memories stay valid."""
        own = tf.stack([tf.reduce_sum(tf.cast(rewards != 0, tf.float32)), tf.reduce_sum(tf.abs(rewards))])
        (sums,), factor = self.optimizer.mean_over_ranks(own), self.online.reward_factor
        factor = tf.where(factor > 0, factor, tf.math.divide_no_nan(sums[0], sums[1]))
        for network in (self.online, self.target):
            network.reward_factor.assign(factor)
