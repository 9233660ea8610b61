"""V-trace, IMPALA's loss and its gradient step. Tensors are [time, unroll, ...]."""

from typing import Any, NamedTuple

import numpy as np

from baselines import kit
from baselines.kit import tf

ROUNDING = 1e-4  # a ratio of one policy to itself may be this far from 1


class Unrolls(NamedTuple):
    """`obs`, `samples`, `starts` and `mask` have one step more than the others, for the value of the last state."""

    obs: Any
    samples: Any
    starts: Any
    mask: Any
    rewards: Any
    dones: Any
    final_values: Any
    """That of the last state where an episode was cut short, and otherwise 0."""
    behaviour_neglogps: Any
    state: Any
    """[unroll, width]: that of a recurrent actor before the first step."""

    @classmethod
    def of(cls, rollout: kit.Rollout, final_values: np.ndarray, count: int) -> "Unrolls":
        """A stack of `count` batches, each with its share of the envs."""

        def stacked(column: Any, last: Any = None) -> Any:
            column = column if last is None else np.concatenate([column, last[None]])
            return np.stack(np.split(column, count, axis=1))

        return cls(
            stacked(rollout.obs, rollout.next_obs),
            stacked(rollout.samples, rollout.samples[-1]),
            stacked(rollout.starts, rollout.dones[-1]),
            None if rollout.mask is None else stacked(rollout.mask, rollout.mask[-1]),
            stacked(rollout.rewards),
            stacked(rollout.dones),
            stacked(final_values),
            stacked(rollout.neglogps),
            None if rollout.states is None else stacked(rollout.states[:1])[:, 0],
        )


def vtrace(
    ratios: tf.Tensor,
    rewards: tf.Tensor,
    discounts: tf.Tensor,
    values: tf.Tensor,
    rho_max: float | None,
    lam: float = 1,
) -> tuple[tf.Tensor, tf.Tensor]:
    """The value targets and the advantages (section 4). `values` has one step more, and no gradient is taken."""
    ratios, values = tf.stop_gradient(ratios), tf.stop_gradient(values)
    rhos = ratios if rho_max is None else tf.minimum(ratios, rho_max)
    errors = rhos * (rewards + discounts * values[1:] - values[:-1])
    traces = discounts * lam * tf.minimum(ratios, 1)
    corrections = tf.scan(
        lambda later, step: step[0] + step[1] * later, (errors, traces), tf.zeros_like(values[0]), 1, reverse=True
    )
    targets = values[:-1] + corrections
    next_targets = tf.concat([targets[1:], values[-1:]], axis=0)
    return tf.stop_gradient(targets), tf.stop_gradient(rhos * (rewards + discounts * next_targets - values[:-1]))


class Agent:
    """An actor-critic with one optimiser. `learn` describes the settings, in which `corrects` is vtrace."""

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        gamma: float,
        lam: float,
        corrects: bool,
        rho_max: float | None,
        vf_coef: float,
        max_grad_norm: float | None,
        adam_beta1: float,
        adam_epsilon: float,
        bound_coef: float = 0.0,
    ) -> None:
        self.gamma, self.lam, self.corrects, self.rho_max, self.vf_coef = gamma, lam, corrects, rho_max, vf_coef
        self.bound_coef = bound_coef
        self.policy = kit.ActorCritic(spec, network, recurrent=True)
        self.optimizer = kit.Adam(
            self.policy, beta1=adam_beta1, beta2=0.99, epsilon=adam_epsilon, max_grad_norm=max_grad_norm
        )

    def final_values(self, rollout: kit.Rollout) -> np.ndarray:
        """Those of `Unrolls`, by the learner's weights. The rollout's own values are the actors'."""
        values, states = np.zeros_like(rollout.rewards), None
        if rollout.cut_short:
            places = tuple(zip(*rollout.cut_short, strict=True))
            if rollout.states is not None:
                obs, starts = map(kit.merge_time_and_env, (rollout.obs, rollout.starts))
                after = self.policy.evaluate(obs, None, rollout.states[0], starts).states
                states = after.reshape(rollout.states.shape)[places]
            values[places] = self.policy.evaluate(np.array([*rollout.cut_short.values()]), state=states).values
        return values

    def update(self, batch: Unrolls, lr: tf.Tensor, ent_coef: tf.Tensor) -> kit.Metrics:
        # At a time limit, the last state's value stands in for both the next value and the next target.
        rewards = batch.rewards + self.gamma * batch.final_values
        discounts = self.gamma * tf.cast(~batch.dones, tf.float32)
        obs, samples, starts, mask = (None if x is None else tf.reshape(x, (-1, *x.shape[2:])) for x in batch[:4])
        with tf.GradientTape() as tape:
            pd, values = self.policy(obs, batch.state, starts, mask)
            rows = values, pd.neglogp(samples), pd.entropy()
            values, neglogps, entropies = (tf.reshape(x, batch.starts.shape) for x in rows)
            ratios = tf.exp(batch.behaviour_neglogps - neglogps[:-1])
            used = ratios if self.corrects else tf.ones_like(ratios)
            targets, advantages = vtrace(used, rewards, discounts, values, self.rho_max, self.lam)
            policy_loss, entropy = tf.reduce_mean(advantages * neglogps[:-1]), tf.reduce_mean(entropies[:-1])
            value_loss = tf.reduce_mean(tf.square(targets - values[:-1]))
            loss = policy_loss + self.vf_coef * value_loss - ent_coef * entropy
            loss += self.bound_coef * self.policy.overshoot(pd)
        is_clipped = used > (self.rho_max or np.inf) + ROUNDING
        metrics = {"loss/policy_loss": policy_loss, "loss/value_loss": value_loss, "loss/policy_entropy": entropy}
        metrics["loss/clipfrac"] = tf.reduce_mean(tf.cast(is_clipped, tf.float32))
        metrics["loss/approxkl"] = 0.5 * tf.reduce_mean(tf.square(batch.behaviour_neglogps - neglogps[:-1]))
        return self.optimizer.minimize(tape, loss, lr, metrics)
