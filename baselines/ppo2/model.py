"""A policy, its optimiser, and PPO's compiled update."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from baselines._envs.spaces import as_gymnasium_space
from baselines._errors import UsageError
from baselines._mpi.team import ALONE, Team
from baselines._storage.state_file import State
from baselines._tensor.backend import tf
from baselines._tensor.compilation import compile_function
from baselines._tensor.gradients import RankMean, clip_norm, flat_gradient
from baselines._tensor.optimizers import Adam
from baselines._tensor.policy_model import PolicyModel, saved_policy
from baselines._tensor.surrogate import standardize
from baselines.common.policies import PolicyWithValue
from baselines.ppo2._loss import Batch, LossTerms, loss_terms, take_rows

__all__ = ["Model"]

_KL_MARGIN = 1.5
_TERMS = len(LossTerms._fields)
_APPROXKL = LossTerms._fields.index("approxkl")


class _Settings(NamedTuple):
    """Scalars that may change between updates. None leaves the feature out of the compiled code."""

    lr: Any
    cliprange: Any
    cliprange_vf: Any
    max_kl: Any


class Model(PolicyModel):
    """What `ppo2.learn` returns. `step`, `value`, `predict` and `make_env` are those of `PolicyWithValue`.

    `policy` is a function from `build_policy`. All ranks of `comm` make their models together, and start from
    the weights of rank 0. A subclass may override `train`, which `learn` then calls for each minibatch.
    """

    def __init__(
        self,
        *,
        policy: Callable[..., PolicyWithValue],
        ob_space: Any,
        ac_space: Any,
        nbatch_act: int | None,
        nbatch_train: int | None,
        nsteps: int | None,
        ent_coef: float,
        vf_coef: float,
        max_grad_norm: float | None,
        mpi_rank_weight: float = 1,
        comm: Any = None,
        microbatch_size: int | None = None,
    ) -> None:
        settings = {"ent_coef": ent_coef, "vf_coef": vf_coef, "max_grad_norm": max_grad_norm}
        super().__init__("ppo2", policy(nbatch_act, nsteps), comm, settings)
        self.act_model = self.train_model = self._policy
        self.loss_names = list(LossTerms._fields)
        if ob_space is not None:
            self._interface.check_spaces(as_gymnasium_space(ob_space), as_gymnasium_space(ac_space), "The policy")

        self._microbatch_size = microbatch_size
        self._check_microbatches(nbatch_train)
        self._ent_coef, self._vf_coef, self._max_grad_norm = ent_coef, vf_coef, max_grad_norm
        self._adam = self._parts["optimizer"] = Adam(self._policy.trainable_variables, epsilon=1e-5)
        self._mean_over_ranks = RankMean(Team(comm), mpi_rank_weight)
        self._compiled_steps = compile_function(self._take_steps, xla=self._uses_xla)

    def train(
        self,
        lr: float,
        cliprange: float,
        obs: Any,
        returns: Any,
        masks: Any,
        actions: Any,
        values: Any,
        neglogpacs: Any,
        states: Any = None,
        *,
        cliprange_vf: float | None = None,
        action_masks: Any = None,
    ) -> list[float]:
        """One gradient step on a minibatch, as `step` gave it. Returns the figures that `loss_names` names.

        For a recurrent policy the rows run sequence after sequence, `states` has the state at the start of each, and
        `masks` is true at an episode's first step. `cliprange_vf` is as in `learn`, and `action_masks` as in `predict`.
        """
        encoder = self._interface.observations
        is_encoded = isinstance(obs, np.ndarray) and (obs.shape[1:], obs.dtype) == (encoder.shape, encoder.dtype)
        sample_dtype = self.act_model.pdtype.sample_dtype().as_numpy_dtype
        batch = Batch(
            obs if is_encoded else encoder.encode(obs),
            self._interface.actions.to_samples(actions).astype(sample_dtype),
            np.asarray(returns, np.float32),
            np.asarray(values, np.float32),
            np.asarray(neglogpacs, np.float32),
            np.zeros(len(returns), bool) if masks is None else np.asarray(masks, bool),
            None if action_masks is None else self._interface.actions.allowed(action_masks, len(returns)),
        )
        rows = np.arange(len(returns))[None]
        if self.initial_state is not None:
            if states is None:
                raise UsageError("A recurrent policy needs states. Pass the state at the start of each sequence.")
            rows = rows.reshape(len(states), -1).T
            batch = batch._replace(states=np.repeat(np.asarray(states, np.float32), len(rows), axis=0))
        return self._run_steps(batch, rows[None], lr, cliprange, cliprange_vf, None)

    def _update(
        self,
        batch: Batch,
        minibatches: np.ndarray,
        lr: float,
        cliprange: float,
        cliprange_vf: float | None,
        target_kl: float | None,
    ) -> list[float]:
        """A gradient step for each of `minibatches`, which are indices [time, sequence]. Returns the mean losses."""
        max_kl = target_kl and _KL_MARGIN * target_kl
        if getattr(self.train, "__func__", None) is Model.train:
            return self._run_steps(batch, minibatches, lr, cliprange, cliprange_vf, max_kl)
        actions = self._interface.actions.unclipped(batch.samples)
        columns = batch.inputs, batch.returns, batch.starts, actions, batch.old_values, batch.old_neglogps
        extra: dict[str, Any] = {} if cliprange_vf is None else {"cliprange_vf": cliprange_vf}
        terms = []
        for minibatch in minibatches:
            rows, states = minibatch.T.ravel(), () if batch.states is None else (batch.states[minibatch[0]],)
            extra |= {} if batch.allowed is None else {"action_masks": batch.allowed[rows]}
            terms.append(self.train(lr, cliprange, *(column[rows] for column in columns), *states, **extra))
            if max_kl is not None and terms[-1][_APPROXKL] > max_kl:
                break
        return np.mean(terms, axis=0).tolist()

    def _run_steps(
        self,
        batch: Batch,
        minibatches: np.ndarray,
        lr: float,
        cliprange: float,
        cliprange_vf: float | None,
        max_kl: float | None,
    ) -> list[float]:
        self._check_microbatches(minibatches[0].size, length=minibatches.shape[1])
        value_clip = cliprange if cliprange_vf is None else None if cliprange_vf is False else cliprange_vf
        scalars = (None if x is None else np.array(x, np.float32) for x in (lr, cliprange, value_clip, max_kl))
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
        advantages = standardize(minibatch.returns - minibatch.old_values)
        if self._microbatch_size is None:
            gradient, terms = self._gradient(minibatch, advantages, settings)
        else:
            gradient, terms = self._gradient_in_pieces(minibatch, advantages, settings)

        def step() -> tf.Tensor:
            self._adam.apply(gradient, settings.lr)
            return tf.constant(True)

        if settings.max_kl is None:
            return terms, step()
        return terms, tf.cond(terms[_APPROXKL] > settings.max_kl, lambda: tf.constant(False), step)

    def _gradient(self, batch: Batch, advantages: tf.Tensor, settings: _Settings) -> tuple[tf.Tensor, tf.Tensor]:
        """The clipped gradient and the loss terms, both averaged over ranks."""
        with tf.GradientTape() as tape:
            pd, values = self._policy(batch.inputs, batch.states, batch.starts, batch.allowed)
            terms = loss_terms(pd, values, batch, advantages, settings.cliprange, settings.cliprange_vf)
            loss = terms.policy_loss - self._ent_coef * terms.policy_entropy + self._vf_coef * terms.value_loss
        gradient, stacked = flat_gradient(tape, loss, self._adam.variables), tf.stack(terms)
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

        start = (0, tf.zeros(self._adam.size), tf.zeros(_TERMS))
        _, gradients, sums = tf.while_loop(lambda index, *_: index < count, add_next, start, parallel_iterations=1)
        return gradients / count, sums / count

    def _check_microbatches(self, minibatch_size: int | None, length: int = 1) -> None:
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

    @classmethod
    def _like(cls, saved: State, network: Any, value_network: Any) -> Self:
        unknown: dict[str, Any] = dict.fromkeys(("ob_space", "ac_space", "nbatch_act", "nbatch_train", "nsteps"))
        return cls(policy=saved_policy(saved, network, value_network), comm=ALONE, **unknown, **saved["settings"])
