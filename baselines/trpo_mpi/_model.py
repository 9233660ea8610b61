"""A policy with a value network of its own, and TRPO's compiled update."""

from typing import Any, NamedTuple

import numpy as np

from baselines._errors import UsageError
from baselines._mpi.communicator import Communicator
from baselines._tensor.backend import tf
from baselines._tensor.compilation import compile_function
from baselines._tensor.gradients import RankMean, flat_gradient, flatten, unflatten
from baselines._tensor.minibatches import descend, shuffled_minibatches
from baselines._tensor.network_model import variables_of
from baselines._tensor.optimizers import Adam
from baselines._tensor.policy_model import PolicyModel
from baselines._tensor.surrogate import standardize
from baselines._training.iterations import Batch
from baselines.common.distributions import Pd
from baselines.common.policies import PolicyWithValue
from baselines.trpo_mpi._trust_region import backtrack, conjugate_gradient, hessian_product

_FISHER_STRIDE = 5
_KL_MARGIN = 1.5
_ZERO_GRADIENT = 1e-8


class Gains(NamedTuple):
    """The objective, which is surrgain + entloss, and what else is logged of a policy."""

    optimgain: Any
    meankl: Any
    entloss: Any
    surrgain: Any
    entropy: Any


class Model(PolicyModel):
    """What `trpo_mpi.learn` returns."""

    def __init__(self, policy: PolicyWithValue, comm: Any, **settings: Any) -> None:
        """`settings` are vf_batch_size, and max_kl, cg_iters, cg_damping, ent_coef, vf_stepsize and vf_iters."""
        policy._refuse_memory("trpo_mpi")
        self._policy_variables = variables_of(policy.policy_network) + policy.pdtype.trainable_variables
        value_variables = variables_of(policy.value_network, policy._value_head)
        if set(map(id, self._policy_variables)) & set(map(id, value_variables)):
            raise UsageError(
                "Fitting the values would move the policy out of its trust region, because the two share weights. "
                "Set value_network to copy, or to a network of its own."
            )
        super().__init__("trpo_mpi", policy, comm, settings)
        self._adam = self._parts["optimizer"] = Adam(value_variables)
        self._mean_over_ranks = RankMean(Communicator(comm))
        self._compiled_policy_step = compile_function(self._step_policy, xla=self._uses_xla)
        self._compiled_value_fit = compile_function(self._fit_values, xla=self._uses_xla)

    def _update(self, batch: Batch, rng: np.random.Generator, trains_policy: bool = True) -> tuple[Gains, float]:
        """A policy step and a value fit. Returns the gains of the policy that is kept, and the mean value loss."""
        gains = Gains(
            *self._compiled_policy_step(batch.inputs, batch.samples, batch.advantages, np.array(trains_policy)).tolist()
        )
        settings = self._settings
        minibatches = shuffled_minibatches(rng, len(batch.inputs), settings["vf_batch_size"], settings["vf_iters"])
        return gains, float(self._compiled_value_fit(batch.inputs, batch.returns, minibatches))

    def _step_policy(
        self, inputs: tf.Tensor, samples: tf.Tensor, advantages: tf.Tensor, may_move: tf.Tensor
    ) -> tf.Tensor:
        max_kl, start = self._settings["max_kl"], flatten(self._policy_variables)
        advantages = standardize(advantages)
        with tf.GradientTape() as tape:
            pd = self._distribution(inputs)
            old = self._policy.pdtype.pdfromflat(tf.stop_gradient(pd.flatparam()))
            gains = self._gains(pd, old, samples, advantages)
        gradient, before = self._mean_over_ranks(
            flat_gradient(tape, gains.optimgain, self._policy_variables), tf.stack(gains)
        )

        few_inputs = inputs[::_FISHER_STRIDE]
        direction, curvature = conjugate_gradient(
            lambda vector: self._fisher_product(few_inputs, vector), gradient, self._settings["cg_iters"]
        )
        full_step = direction * tf.sqrt(2 * max_kl / curvature)

        def attempt(fraction: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            self._assign(start + fraction * full_step)
            (after,) = self._mean_over_ranks(
                tf.stack(self._gains(self._distribution(inputs), old, samples, advantages))
            )
            new = Gains(*tf.unstack(after))
            is_safe = tf.reduce_all(tf.math.is_finite(after)) & (new.meankl <= _KL_MARGIN * max_kl)
            return is_safe & (new.optimgain >= Gains(*tf.unstack(before)).optimgain), after

        has_direction = may_move & (tf.reduce_max(tf.abs(gradient)) > _ZERO_GRADIENT) & (curvature > 0)
        fraction, kept = backtrack(attempt, before, has_direction)
        self._assign(tf.where(fraction > 0, start + fraction * full_step, start))  # 0 times NaN would be NaN
        return kept

    def _gains(self, pd: Pd, old: Pd, samples: tf.Tensor, advantages: tf.Tensor) -> Gains:
        surrogate = tf.reduce_mean(tf.exp(old.neglogp(samples) - pd.neglogp(samples)) * advantages)
        entropy = tf.reduce_mean(pd.entropy())
        bonus = self._settings["ent_coef"] * entropy
        return Gains(surrogate + bonus, tf.reduce_mean(old.kl(pd)), bonus, surrogate, entropy)

    def _fisher_product(self, inputs: tf.Tensor, vector: tf.Tensor) -> tf.Tensor:
        """The damped Fisher matrix times `vector`. That matrix is the Hessian of the KL from the present policy."""

        def mean_kl() -> tf.Tensor:
            pd = self._distribution(inputs)
            return tf.reduce_mean(self._policy.pdtype.pdfromflat(tf.stop_gradient(pd.flatparam())).kl(pd))

        (product,) = self._mean_over_ranks(hessian_product(mean_kl, self._policy_variables, vector))
        return product + self._settings["cg_damping"] * vector

    def _fit_values(self, inputs: tf.Tensor, returns: tf.Tensor, minibatches: tf.Tensor) -> tf.Tensor:
        def loss_of(inputs: tf.Tensor, returns: tf.Tensor) -> tf.Tensor:
            return tf.reduce_mean(tf.square(self._policy(inputs)[1] - returns))

        lr = self._settings["vf_stepsize"]
        return descend(loss_of, (inputs, returns), minibatches, self._adam, lr, self._mean_over_ranks)

    def _distribution(self, inputs: tf.Tensor) -> Pd:
        return self._policy.pdtype._from_outputs(self._policy._outputs(inputs))

    def _assign(self, flat: tf.Tensor) -> None:
        for variable, value in zip(self._policy_variables, unflatten(flat, self._policy_variables), strict=True):
            variable.assign(value)
