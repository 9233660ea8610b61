"""The advantage actor-critic loss, as a pure function of tensors."""

from typing import Any, NamedTuple

from baselines._tensor.backend import tf
from baselines._training.rollout import Rollout, estimate_advantages, merge_time_and_env


class Batch(NamedTuple):
    """One row for each step of a rollout, but for `state`, which is a recurrent policy's at its start."""

    inputs: Any
    samples: Any
    returns: Any
    old_values: Any
    state: Any = None
    starts: Any = None
    allowed: Any = None


class LossTerms(NamedTuple):
    policy_loss: Any
    value_loss: Any
    policy_entropy: Any

    def total(self, ent_coef: float, vf_coef: float) -> tf.Tensor:
        return self.policy_loss - ent_coef * self.policy_entropy + vf_coef * self.value_loss


def batch_of(rollout: Rollout, gamma: float) -> Batch:
    """The returns run to the rollout's end, and go on from the value there."""
    returns = rollout.values + estimate_advantages(rollout, gamma, lam=1)
    batch = Batch(*map(merge_time_and_env, (rollout.inputs, rollout.samples, returns, rollout.values)))
    if rollout.states is not None:
        batch = batch._replace(state=rollout.states[0], starts=merge_time_and_env(rollout.starts))
    return batch if rollout.allowed is None else batch._replace(allowed=merge_time_and_env(rollout.allowed))


def loss_terms(pd: Any, values: tf.Tensor, batch: Batch) -> LossTerms:
    """Advantages are not standardised, and the value loss has no factor of a half."""
    return LossTerms(
        policy_loss=tf.reduce_mean((batch.returns - batch.old_values) * pd.neglogp(batch.samples)),
        value_loss=tf.reduce_mean(tf.square(values - batch.returns)),
        policy_entropy=tf.reduce_mean(pd.entropy()),
    )
