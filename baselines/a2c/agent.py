"""The advantage actor-critic loss, and a step of RMSProp on it."""

from typing import Any, NamedTuple

from baselines import kit
from baselines.kit import tf


class Batch(NamedTuple):
    """One row for each step of a rollout, but for `state`, which is a recurrent policy's at its start."""

    obs: Any
    samples: Any
    returns: Any
    old_values: Any
    state: Any = None
    starts: Any = None
    mask: Any = None

    @classmethod
    def of(cls, rollout: kit.Rollout, gamma: float) -> "Batch":
        """The returns run to the rollout's end, and go on from the value there."""
        returns = rollout.values + kit.estimate_advantages(rollout, gamma, lam=1)
        columns = map(kit.merge_time_and_env, (rollout.obs, rollout.samples, returns, rollout.values))
        memory = () if rollout.states is None else (rollout.states[0], rollout.starts.ravel())
        return cls(*columns, *memory)._replace(mask=kit.merge_time_and_env(rollout.mask))


def actor_critic_loss(
    pd: Any, values: tf.Tensor, batch: Batch, ent_coef: float, vf_coef: float
) -> tuple[tf.Tensor, kit.Metrics]:
    """The loss and its terms. Advantages are not standardised, and the value loss has no factor of a half."""
    policy_loss = tf.reduce_mean((batch.returns - batch.old_values) * pd.neglogp(batch.samples))
    value_loss = tf.reduce_mean(tf.square(values - batch.returns))
    entropy = tf.reduce_mean(pd.entropy())
    terms = {"policy_loss": policy_loss, "value_loss": value_loss, "policy_entropy": entropy}
    return policy_loss - ent_coef * entropy + vf_coef * value_loss, terms


class Agent:
    """An actor-critic with one optimiser."""

    def __init__(
        self,
        spec: kit.EnvSpec,
        network: kit.Network,
        ent_coef: float,
        vf_coef: float,
        max_grad_norm: float | None,
        alpha: float,
        epsilon: float,
        bound_coef: float = 0.0,
    ) -> None:
        self.ent_coef, self.vf_coef, self.bound_coef = ent_coef, vf_coef, bound_coef
        self.policy = kit.ActorCritic(spec, network, recurrent=True)
        self.optimizer = kit.RMSProp(self.policy, decay=alpha, epsilon=epsilon, max_grad_norm=max_grad_norm)

    def update(self, batch: Batch, lr: tf.Tensor) -> kit.Metrics:
        with tf.GradientTape() as tape:
            pd, values = self.policy(batch.obs, batch.state, batch.starts, batch.mask)
            loss, terms = actor_critic_loss(pd, values, batch, self.ent_coef, self.vf_coef)
            loss += self.bound_coef * self.policy.overshoot(pd)
        return self.optimizer.minimize(tape, loss, lr, terms)
