"""Gradient steps that make a policy act like demonstrations."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from baselines._demos.examples import Examples
from baselines._errors import UsageError
from baselines._mpi.communicator import ALONE, Communicator
from baselines._tensor.backend import tf
from baselines._tensor.compilation import compile_function, prefers_xla, repeat_for_rows
from baselines._tensor.gradients import RankMean, flat_gradient
from baselines._tensor.network_model import variables_of
from baselines._tensor.optimizers import Adam
from baselines._training.off_policy import in_stacks
from baselines.bc._loss import cloning_loss, rcal_penalty
from baselines.common.distributions import Pd
from baselines.common.policies import PolicyWithValue

_ROWS_AT_ONCE = 1024
_IMMOVABLE_COUNT = 1e12


class Batch(NamedTuple):
    inputs: Any
    samples: Any
    noise: Any
    """For the mse loss."""
    next_inputs: Any
    """This and `discounts` are for RCAL."""
    discounts: Any


class Cloner:
    """The settings are those of `bc.learn`. The ranks of `communicator` average their gradients."""

    def __init__(
        self,
        policy: PolicyWithValue,
        communicator: Communicator,
        loss: str | None,
        peer_coef: float = 0.0,
        rcal_coef: float = 0.0,
        gamma: float = 0.99,
        bootstrap_time_limits: bool = True,
        adam_epsilon: float = 1e-5,
    ) -> None:
        space = policy._interface.action_space
        if loss == "mse" and not isinstance(space, spaces.Box):
            raise UsageError(f"The mse loss needs Box actions, and this env has {space}. Set loss to logp.")
        if rcal_coef and not isinstance(space, spaces.Discrete):
            raise UsageError(f"RCAL needs Discrete actions, and this env has {space}. Leave out rcal_coef.")
        self._policy, self._is_mse = policy, loss != "logp" and isinstance(space, spaces.Box)
        self._peer_coef, self._rcal_coef, self._discounting = peer_coef, rcal_coef, (gamma, bootstrap_time_limits)
        self.adam = Adam(variables_of(policy.policy_network) + policy.pdtype.trainable_variables, epsilon=adam_epsilon)
        self._mean_over_ranks = RankMean(communicator)
        self._compiled_steps = compile_function(
            lambda batches, lr: repeat_for_rows(lambda batch: self._take_step(batch, lr), batches),
            xla=prefers_xla([policy.policy_network], communicator),
        )
        self._compiled_loss = compile_function(self._loss, xla=False)

    def observe(self, examples: Examples, rows: np.ndarray) -> None:
        """Let the policy standardise its inputs by the statistics of these rows, for good.

        A later run's rollouts would otherwise move the statistics, and ruin the clone within a few updates.
        """
        policy, normalizer = self._policy, self._policy._interface.normalizer
        statistics = normalizer._observation_statistics() if normalizer else []
        if policy.ob_rms is not None:
            for first in range(0, len(rows), _ROWS_AT_ONCE):
                policy._observe(examples.inputs(rows[first : first + _ROWS_AT_ONCE]), Communicator(ALONE))
            statistics.append(policy.ob_rms)
        for running in statistics:
            running.count = _IMMOVABLE_COUNT

    def train(
        self, examples: Examples, rows: np.ndarray, steps: int, batch_size: int, lr: float, rng: np.random.Generator
    ) -> float:
        """`steps` gradient steps on batches that are drawn from `rows`. Returns their mean loss."""
        losses = [
            self._compiled_steps(self._batch(examples, rng.choice(rows, (count, batch_size)), rng), lr)
            for count in in_stacks(steps, 2 * batch_size * examples.row_bytes)
        ]
        return float(np.concatenate(losses).mean())

    def validate(self, examples: Examples, rows: np.ndarray) -> float:
        """The mean loss of `rows`. Its random numbers are always the same, and leave those of training alone."""
        rng = np.random.default_rng(0)
        pieces = np.split(rng.permutation(rows), range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE))
        return sum(float(self._compiled_loss(self._batch(examples, p, rng))) * len(p) for p in pieces) / len(rows)

    def _batch(self, examples: Examples, rows: np.ndarray, rng: np.random.Generator) -> Batch:
        samples = examples.samples[rows]
        noise = rng.standard_normal(samples.shape, np.float32) if self._is_mse else None
        if not self._rcal_coef:
            return Batch(examples.inputs(rows), samples, noise, None, None)
        discounts = examples.discounts(rows, *self._discounting)
        return Batch(examples.inputs(rows), samples, noise, examples.inputs(rows, "next_observations"), discounts)

    def _distribution(self, inputs: tf.Tensor) -> Pd:
        return self._policy.pdtype._from_outputs(self._policy._outputs(inputs))

    def _loss(self, batch: Batch) -> tf.Tensor:
        pd = self._distribution(batch.inputs)
        loss = cloning_loss(pd, batch.samples, batch.noise, self._peer_coef)
        if self._rcal_coef:
            next_logits = self._policy._outputs(batch.next_inputs)
            loss += self._rcal_coef * rcal_penalty(pd.flatparam(), batch.samples, next_logits, batch.discounts)
        return loss

    def _take_step(self, batch: Batch, lr: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = self._loss(batch)
        gradient, losses = self._mean_over_ranks(flat_gradient(tape, loss, self.adam.variables), loss[None])
        self.adam.apply(gradient, lr)
        return losses
