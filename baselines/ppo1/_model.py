"""A policy, its optimiser, and PPO1's compiled update."""

from typing import Any, NamedTuple

import numpy as np

from baselines._mpi.communicator import Communicator
from baselines._tensor.backend import tf
from baselines._tensor.compilation import compile_function
from baselines._tensor.gradients import RankMean
from baselines._tensor.minibatches import descend
from baselines._tensor.optimizers import Adam
from baselines._tensor.surrogate import clipped_surrogate, standardize
from baselines._training.iterations import Batch
from baselines.common.distributions import Pd
from baselines.ppo1._policy import ActingModel, Policy


class LossTerms(NamedTuple):
    """The loss is the sum of the first three."""

    pol_surr: Any
    pol_entpen: Any
    vf_loss: Any
    kl: Any
    ent: Any


def loss_terms(pd: Pd, values: tf.Tensor, old: Pd, batch: Batch, clip_range: Any, entcoeff: float) -> LossTerms:
    """The value loss is not clipped, and has no factor of a half."""
    ratio = tf.exp(old.neglogp(batch.samples) - pd.neglogp(batch.samples))
    entropy = tf.reduce_mean(pd.entropy())
    return LossTerms(
        pol_surr=clipped_surrogate(ratio, batch.advantages, clip_range),
        pol_entpen=-entcoeff * entropy,
        vf_loss=tf.reduce_mean(tf.square(values - batch.returns)),
        kl=tf.reduce_mean(old.kl(pd)),
        ent=entropy,
    )


class Model(ActingModel):
    """What `ppo1.learn` returns."""

    def __init__(self, policy: Policy, comm: Any, entcoeff: float = 0.0, adam_epsilon: float = 1e-5) -> None:
        super().__init__("ppo1", policy, comm, {"entcoeff": entcoeff, "adam_epsilon": adam_epsilon})
        self._adam = self._parts["optimizer"] = Adam(policy.trainable_variables, epsilon=adam_epsilon)
        self._mean_over_ranks = RankMean(Communicator(comm))
        self._compiled_steps = compile_function(self._take_steps, xla=self._uses_xla)

    def _update(
        self, batch: Batch, minibatches: np.ndarray, lr: float, clip_range: float, trains_policy: bool = True
    ) -> LossTerms:
        """A gradient step for each row of indices. Returns the terms for the whole batch after the last."""
        return LossTerms(*self._compiled_steps(batch, minibatches, lr, clip_range, float(trains_policy)).tolist())

    def _take_steps(
        self, batch: Batch, minibatches: tf.Tensor, lr: tf.Tensor, clip_range: tf.Tensor, policy_weight: tf.Tensor
    ) -> tf.Tensor:
        def terms_of(old_parameters: tf.Tensor, *columns: tf.Tensor) -> LossTerms:
            rows, old = Batch(*columns), self._policy.pdtype.pdfromflat(old_parameters)
            return loss_terms(*self._policy(rows.inputs), old, rows, clip_range, self._settings["entcoeff"])

        def loss_of(*columns: tf.Tensor) -> tf.Tensor:
            terms = terms_of(*columns)
            return policy_weight * (terms.pol_surr + terms.pol_entpen) + terms.vf_loss

        # The old policy is read here, not in the rollout, because the observations' statistics have since moved.
        columns = self._policy(batch.inputs)[0].flatparam(), *batch._replace(advantages=standardize(batch.advantages))
        descend(loss_of, columns, minibatches, self._adam, lr, self._mean_over_ranks)
        return self._mean_over_ranks(tf.stack(terms_of(*columns)))[0]
