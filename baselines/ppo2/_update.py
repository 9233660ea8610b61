"""PPO's gradient steps on a rollout, as one compiled call."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from baselines._errors import UsageError
from baselines._tensor.backend import tf
from baselines._tensor.compilation import compile_function
from baselines._tensor.gradients import RankMean, clip_norm, flat_gradient
from baselines._tensor.optimizers import Adam
from baselines._tensor.surrogate import standardize
from baselines.common.policies import PolicyWithValue
from baselines.ppo2._loss import Batch, LossTerms, loss_terms, take_rows

KL_MARGIN = 1.5
_TERMS = len(LossTerms._fields)
APPROXKL = LossTerms._fields.index("approxkl")


class _Settings(NamedTuple):
    """Scalars that may change between updates. None leaves the feature out of the compiled code."""

    lr: Any
    cliprange: Any
    cliprange_vf: Any
    max_kl: Any
    policy_weight: Any
    ent_coef: Any


class Update:
    """A policy with several values has a column of returns for each, and `value_weights` join their advantages.

    `ent_coef` and `trains_policy` may be set between calls.
    """

    def __init__(
        self,
        policy: PolicyWithValue,
        mean_over_ranks: RankMean,
        xla: bool,
        *,
        ent_coef: float,
        vf_coef: float,
        max_grad_norm: float | None,
        microbatch_size: int | None = None,
        value_weights: Sequence[float] | None = None,
    ) -> None:
        self._policy, self._mean_over_ranks = policy, mean_over_ranks
        self.ent_coef, self.trains_policy = ent_coef, True
        self._vf_coef, self._max_grad_norm = vf_coef, max_grad_norm
        self._microbatch_size, self._value_weights = microbatch_size, value_weights
        self.adam = Adam(policy.trainable_variables, epsilon=1e-5)
        self._compiled_steps = compile_function(self._take_steps, xla=xla)

    def __call__(
        self,
        batch: Batch,
        minibatches: np.ndarray,
        lr: float,
        cliprange: float,
        cliprange_vf: float | None,
        target_kl: float | None,
    ) -> list[float]:
        """A gradient step for each of `minibatches`, which are indices [time, sequence]. Returns the mean losses."""
        self.check_microbatches(minibatches[0].size, length=minibatches.shape[1])
        value_clip = cliprange if cliprange_vf is None else None if cliprange_vf is False else cliprange_vf
        max_kl = target_kl and KL_MARGIN * target_kl
        settings = lr, cliprange, value_clip, max_kl, self.trains_policy, self.ent_coef
        scalars = (None if x is None else np.array(x, np.float32) for x in settings)
        return self._compiled_steps(batch, minibatches.astype(np.int32), _Settings(*scalars)).tolist()

    def _take_steps(self, batch: Batch, minibatches: tf.Tensor, settings: _Settings) -> tf.Tensor:
        def take_next(index: tf.Tensor, sums: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, ...]:
            terms, go_on = self._minibatch_step(take_rows(batch, tf.gather(minibatches, index)), settings)
            return index + 1, sums + terms, go_on

        taken, sums, _ = tf.while_loop(
            lambda index, _, go_on: go_on & (index < minibatches.shape[0]),
            take_next,
            (0, tf.zeros(_TERMS), True),
            parallel_iterations=1,
        )
        return sums / tf.cast(taken, tf.float32)

    def _minibatch_step(self, minibatch: Batch, settings: _Settings) -> tuple[tf.Tensor, tf.Tensor]:
        """The loss terms, and whether the step was taken: it isn't once the policy has moved too far."""
        gains = minibatch.returns - minibatch.old_values
        advantages = standardize(
            gains if self._value_weights is None else tf.reduce_sum(gains * self._value_weights, 1)
        )
        if self._microbatch_size is None:
            gradient, terms = self._gradient(minibatch, advantages, settings)
        else:
            gradient, terms = self._gradient_in_pieces(minibatch, advantages, settings)

        def step() -> tf.Tensor:
            self.adam.apply(gradient, settings.lr)
            return tf.constant(True)

        if settings.max_kl is None:
            return terms, step()
        return terms, tf.cond(terms[APPROXKL] > settings.max_kl, lambda: tf.constant(False), step)

    def _gradient(self, batch: Batch, advantages: tf.Tensor, settings: _Settings) -> tuple[tf.Tensor, tf.Tensor]:
        """The clipped gradient and the loss terms, both averaged over ranks."""
        with tf.GradientTape() as tape:
            pd, values = self._policy(batch.inputs, batch.states, batch.starts, batch.allowed)
            terms = loss_terms(pd, values, batch, advantages, settings.cliprange, settings.cliprange_vf)
            of_policy = terms.policy_loss - settings.ent_coef * terms.policy_entropy
            loss = settings.policy_weight * of_policy + self._vf_coef * terms.value_loss
        gradient, stacked = flat_gradient(tape, loss, self.adam.variables), tf.stack(terms)
        gradient, stacked = self._mean_over_ranks(gradient, stacked)
        return clip_norm(gradient, self._max_grad_norm), stacked

    def _gradient_in_pieces(
        self, batch: Batch, advantages: tf.Tensor, settings: _Settings
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The mean of the microbatches' clipped gradients."""
        size = advantages.shape[0]
        length = 1 if batch.states is None else size // batch.states.shape[0]
        count = size // self._microbatch_size
        pieces = tf.transpose(tf.reshape(tf.range(size), (length, count, -1)), (1, 0, 2))

        def add_next(index: tf.Tensor, gradients: tf.Tensor, sums: tf.Tensor) -> tuple[tf.Tensor, ...]:
            rows = tf.gather(pieces, index)
            weights = tf.gather(advantages, tf.reshape(rows, [-1]))
            gradient, terms = self._gradient(take_rows(batch, rows), weights, settings)
            return index + 1, gradients + gradient, sums + terms

        start = (0, tf.zeros(self.adam.size), tf.zeros(_TERMS))
        _, gradients, sums = tf.while_loop(lambda index, *_: index < count, add_next, start, parallel_iterations=1)
        return gradients / count, sums / count

    def check_microbatches(self, minibatch_size: int | None, length: int = 1) -> None:
        if minibatch_size and self._microbatch_size and minibatch_size % self._microbatch_size:
            raise UsageError(
                f"microbatch_size={self._microbatch_size} doesn't divide the minibatch of {minibatch_size} steps. "
                "Choose a divisor of that."
            )
        if self._microbatch_size and self._microbatch_size % length:
            raise UsageError(
                f"microbatch_size={self._microbatch_size} would split the recurrent policy's sequences of {length} "
                "steps. Choose a multiple of that."
            )
