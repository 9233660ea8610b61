"""A policy, its optimiser, and PPO's compiled update."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from baselines._arguments import PathLike
from baselines._envs.spaces import as_gymnasium_space
from baselines._errors import UsageError
from baselines._mpi.team import ALONE, Team
from baselines._storage.model_file import MODEL_FORMAT, read_model
from baselines._storage.state_file import State
from baselines._tensor.adam import Adam
from baselines._tensor.backend import tf
from baselines._tensor.compilation import compile_function, prefers_xla
from baselines._tensor.gradients import RankMean, clip_norm, flat_gradient
from baselines.common.mpi_util import sync_from_root
from baselines.common.policies import PolicyWithValue
from baselines.ppo2._loss import Batch, LossTerms, loss_terms, standardize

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


class Model:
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
        self._microbatch_size = microbatch_size
        self._check_microbatches(nbatch_train)
        self.act_model = self.train_model = policy(nbatch_act, nsteps)
        self.step, self.value = self.act_model.step, self.act_model.value
        self.predict, self.make_env = self.act_model.predict, self.act_model.make_env
        self.initial_state = self.act_model.initial_state
        self.loss_names = list(LossTerms._fields)
        self._interface, self._actor = self.act_model._interface, self.act_model._actor
        self._network_description = self.act_model._description
        if ob_space is not None:
            self._interface.check_spaces(as_gymnasium_space(ob_space), as_gymnasium_space(ac_space), "The policy")

        team = Team(comm)
        sync_from_root(None, self.act_model._weights().values(), comm)
        self._ent_coef, self._vf_coef, self._max_grad_norm = ent_coef, vf_coef, max_grad_norm
        self._adam = Adam(self.act_model.trainable_variables, epsilon=1e-5)
        self._mean_over_ranks = RankMean(team, mpi_rank_weight)
        self._uses_xla = prefers_xla([self.act_model.policy_network, self.act_model.value_network], team)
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
    ) -> list[float]:
        """One gradient step on a minibatch, as `step` gave it. Returns the figures that `loss_names` names.

        `masks` and `states` are for recurrent policies. `cliprange_vf` is as in `learn`.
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
        )
        self._check_microbatches(len(returns))
        return self._run_steps(batch, np.arange(len(returns))[None], lr, cliprange, cliprange_vf, None)

    def save(self, save_path: PathLike) -> None:
        """Write one file, at exactly this path, with all that `baselines.load` needs."""
        MODEL_FORMAT.write(save_path, self._get_state())

    def load(self, load_path: PathLike) -> None:
        """Take over the weights, optimiser and normalisation of a saved model with the same network."""
        self._set_state(read_model(load_path))

    def _update(
        self,
        batch: Batch,
        minibatches: np.ndarray,
        lr: float,
        cliprange: float,
        cliprange_vf: float | None,
        target_kl: float | None,
    ) -> list[float]:
        """A gradient step for each row of indices in `minibatches`. Returns the mean of each loss term."""
        max_kl = target_kl and _KL_MARGIN * target_kl
        if getattr(self.train, "__func__", None) is Model.train:
            return self._run_steps(batch, minibatches, lr, cliprange, cliprange_vf, max_kl)
        actions = self._interface.actions.unclipped(batch.samples)
        columns = batch.inputs, batch.returns, batch.starts, actions, batch.old_values, batch.old_neglogps
        extra = {} if cliprange_vf is None else {"cliprange_vf": cliprange_vf}
        terms = []
        for rows in minibatches:
            terms.append(self.train(lr, cliprange, *(column[rows] for column in columns), **extra))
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
        value_clip = cliprange if cliprange_vf is None else None if cliprange_vf is False else cliprange_vf
        scalars = (None if x is None else np.array(x, np.float32) for x in (lr, cliprange, value_clip, max_kl))
        return self._compiled_steps(batch, minibatches.astype(np.int32), _Settings(*scalars)).numpy().tolist()

    def _take_steps(self, batch: Batch, minibatches: tf.Tensor, settings: _Settings) -> tf.Tensor:
        def take_next(index: tf.Tensor, sums: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, ...]:
            rows = tf.gather(minibatches, index)
            terms, go_on = self._minibatch_step(Batch(*(tf.gather(column, rows) for column in batch)), settings)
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
            pd, values = self.act_model(batch.inputs)
            terms = loss_terms(pd, values, batch, advantages, settings.cliprange, settings.cliprange_vf)
            loss = terms.policy_loss - self._ent_coef * terms.policy_entropy + self._vf_coef * terms.value_loss
        gradient, stacked = flat_gradient(tape, loss, self._adam.variables), tf.stack(terms)
        gradient, stacked = self._mean_over_ranks(gradient, stacked)
        return clip_norm(gradient, self._max_grad_norm), stacked

    def _gradient_in_pieces(
        self, batch: Batch, advantages: tf.Tensor, settings: _Settings
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The mean of the microbatches' clipped gradients."""
        pieces = tf.reshape(tf.range(advantages.shape[0]), (-1, self._microbatch_size))

        def add_next(index: tf.Tensor, gradients: tf.Tensor, sums: tf.Tensor) -> tuple[tf.Tensor, ...]:
            *columns, weights = (tf.gather(column, tf.gather(pieces, index)) for column in (*batch, advantages))
            gradient, terms = self._gradient(Batch(*columns), weights, settings)
            return index + 1, gradients + gradient, sums + terms

        count = pieces.shape[0]
        start = (0, tf.zeros(self._adam.size), tf.zeros(_TERMS))
        _, gradients, sums = tf.while_loop(lambda index, *_: index < count, add_next, start, parallel_iterations=1)
        return gradients / count, sums / count

    def _check_microbatches(self, minibatch_size: int | None) -> None:
        if minibatch_size and self._microbatch_size and minibatch_size % self._microbatch_size:
            raise UsageError(
                f"microbatch_size={self._microbatch_size} doesn't divide the minibatch of {minibatch_size} steps. "
                "Choose a divisor of that."
            )

    def _get_state(self) -> State:
        settings = {"ent_coef": self._ent_coef, "vf_coef": self._vf_coef, "max_grad_norm": self._max_grad_norm}
        return {
            "algorithm": "ppo2",
            **self.act_model._get_state(),
            "settings": settings,
            "optimizer": self._adam.get_state(),
        }

    def _set_state(self, saved: State) -> None:
        self.act_model._set_state(saved)
        # Another algorithm's policy, or one with other layers frozen, starts with a fresh optimiser.
        if saved["algorithm"] == "ppo2" and saved["optimizer"]["mean"].size == self._adam.size:
            self._adam.set_state(saved["optimizer"])

    @classmethod
    def _like(cls, saved: State, policy: Callable[..., PolicyWithValue]) -> Self:
        """A model that `saved` fits into, and that waits for no other rank."""
        unknown: dict[str, Any] = dict.fromkeys(("ob_space", "ac_space", "nbatch_act", "nbatch_train", "nsteps"))
        return cls(policy=policy, comm=ALONE, **unknown, **saved["settings"])
