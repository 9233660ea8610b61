"""A policy, its optimiser, and A2C's compiled update."""

from typing import Any

from baselines._mpi.communicator import Communicator
from baselines._tensor.backend import tf
from baselines._tensor.compilation import compile_function
from baselines._tensor.gradients import RankMean, clip_norm, flat_gradient
from baselines._tensor.optimizers import RMSProp
from baselines._tensor.policy_model import PolicyModel
from baselines.a2c._loss import Batch, LossTerms, loss_terms
from baselines.common.policies import PolicyWithValue


class Model(PolicyModel):
    """What `a2c.learn` returns."""

    def __init__(self, policy: PolicyWithValue, comm: Any, **settings: Any) -> None:
        """`settings` are ent_coef, vf_coef, max_grad_norm, alpha and epsilon, as `learn` describes them."""
        super().__init__("a2c", policy, comm, settings)
        self._optimizer = RMSProp(policy.trainable_variables, settings["alpha"], settings["epsilon"])
        self._parts["optimizer"] = self._optimizer
        self._mean_over_ranks = RankMean(Communicator(comm))
        self._compiled_step = compile_function(self._take_step, xla=self._uses_xla)

    def _update(self, batch: Batch, lr: float) -> LossTerms:
        return LossTerms(*self._compiled_step(batch, lr).tolist())

    def _take_step(self, batch: Batch, lr: tf.Tensor) -> tf.Tensor:
        settings = self._settings
        with tf.GradientTape() as tape:
            terms = loss_terms(*self._policy(batch.inputs, batch.state, batch.starts, batch.allowed), batch)
            loss = terms.total(settings["ent_coef"], settings["vf_coef"])
        gradient, stacked = self._mean_over_ranks(flat_gradient(tape, loss, self._optimizer.variables), tf.stack(terms))
        self._optimizer.apply(clip_norm(gradient, settings["max_grad_norm"]), lr)
        return stacked
