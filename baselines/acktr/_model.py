"""A policy, its optimiser, and ACKTR's compiled update."""

import functools
from typing import Any

import numpy as np

from baselines._mpi.communicator import Communicator
from baselines._storage.state_file import State
from baselines._tensor.backend import tf
from baselines._tensor.compilation import compile_function
from baselines._tensor.gradients import RankMean, flat_gradient
from baselines._tensor.policy_model import PolicyModel
from baselines.a2c._loss import Batch, LossTerms, loss_terms
from baselines.acktr._fisher import Fisher
from baselines.acktr._kfac import Kfac, Phase
from baselines.acktr._taps import tapped
from baselines.common.policies import PolicyWithValue


class Model(PolicyModel):
    """What `acktr.learn` returns. Its file leaves out the optimiser, which can be many times the weights' size."""

    def __init__(self, policy: PolicyWithValue, comm: Any, **settings: Any) -> None:
        """`settings` are ent_coef, vf_coef, vf_fisher_coef, max_grad_norm and kfac_clip, as `learn` describes them."""
        policy._refuse_memory("acktr")
        super().__init__("acktr", policy, comm, settings)
        self._is_loaded = False
        self._mean_over_ranks = RankMean(Communicator(comm))
        self._compiled_step = compile_function(self._take_step, xla=self._uses_xla)

    @functools.cached_property
    def _optimizer(self) -> Kfac:
        """Made for training only, because its size goes with the square of the layers' widths."""
        policy, settings = self._policy, self._settings
        optimizer = Kfac(policy.trainable_variables, Fisher(policy), settings["kfac_clip"], settings["max_grad_norm"])
        optimizer.starts_cold = not self._is_loaded
        return optimizer

    def _set_state(self, saved: State) -> None:
        super()._set_state(saved)
        self._is_loaded = True
        if "_optimizer" in vars(self):
            self._optimizer.starts_cold = False  # those steps are large enough to ruin a trained policy

    def _update(self, batch: Batch, value_noise: np.ndarray, lr: float) -> LossTerms:
        """`value_noise` has a standard normal number for each row."""
        losses = self._compiled_step(batch, value_noise, lr, self._optimizer.start_update())
        self._optimizer.finish_update()
        return LossTerms(*losses.tolist())

    def _take_step(self, batch: Batch, value_noise: tf.Tensor, lr: tf.Tensor, phase: Phase) -> tf.Tensor:
        settings, fisher = self._settings, self._optimizer.fisher
        with tf.GradientTape(persistent=True) as tape, tapped(fisher.layers) as uses:
            pd, values = self._policy(batch.inputs)
            terms = loss_terms(pd, values, batch)
            loss = terms.total(settings["ent_coef"], settings["vf_coef"])
        estimates = fisher.estimate(tape, uses, pd, values, batch.samples, value_noise, settings["vf_fisher_coef"])
        gradient, stacked, *estimates = self._mean_over_ranks(
            flat_gradient(tape, loss, self._optimizer.variables),
            tf.stack(terms),
            *(tf.reshape(estimate, [-1]) for estimate in estimates),
        )
        self._optimizer.apply(gradient, estimates, lr, phase)
        return stacked
