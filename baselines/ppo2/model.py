"""A policy with PPO's update, and the form of it that a subclass can override."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from baselines._envs.spaces import as_gymnasium_space
from baselines._errors import UsageError
from baselines._mpi.communicator import ALONE, Communicator
from baselines._storage.state_file import State
from baselines._tensor.gradients import RankMean
from baselines._tensor.policy_model import PolicyModel, saved_policy
from baselines.common.policies import PolicyWithValue
from baselines.ppo2._loss import Batch, LossTerms
from baselines.ppo2._update import APPROXKL, KL_MARGIN, Update

__all__ = ["Model"]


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
        settings: State = {"ent_coef": ent_coef, "vf_coef": vf_coef, "max_grad_norm": max_grad_norm}
        super().__init__("ppo2", policy(nbatch_act, nsteps), comm, settings)
        self.act_model = self.train_model = self._policy
        self.loss_names = list(LossTerms._fields)
        if ob_space is not None:
            self._interface.check_spaces(as_gymnasium_space(ob_space), as_gymnasium_space(ac_space), "The policy")

        rank_mean = RankMean(Communicator(comm), mpi_rank_weight)
        self._run_steps = Update(self._policy, rank_mean, self._uses_xla, microbatch_size=microbatch_size, **settings)
        self._run_steps.check_microbatches(nbatch_train)
        self._adam = self._parts["optimizer"] = self._run_steps.adam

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
        action_mask: Any = None,
    ) -> list[float]:
        """One gradient step on a minibatch, as `step` gave it. Returns the figures that `loss_names` names.

        For a recurrent policy the rows run sequence after sequence, `states` has the state at the start of each, and
        `masks` is true at an episode's first step. `cliprange_vf` is as in `learn`, and `action_mask` as in `predict`.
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
            None if action_mask is None else self._interface.actions.allowed(action_mask, len(returns)),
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
        """The compiled update, or its equal through a `train` that a subclass has overridden."""
        if getattr(self.train, "__func__", None) is Model.train:
            return self._run_steps(batch, minibatches, lr, cliprange, cliprange_vf, target_kl)
        actions = self._interface.actions.unclipped(batch.samples)
        columns = batch.inputs, batch.returns, batch.starts, actions, batch.old_values, batch.old_neglogps
        extra: dict[str, Any] = {} if cliprange_vf is None else {"cliprange_vf": cliprange_vf}
        terms = []
        for minibatch in minibatches:
            rows, states = minibatch.T.ravel(), () if batch.states is None else (batch.states[minibatch[0]],)
            extra |= {} if batch.allowed is None else {"action_mask": batch.allowed[rows]}
            terms.append(self.train(lr, cliprange, *(column[rows] for column in columns), *states, **extra))
            if target_kl is not None and terms[-1][APPROXKL] > KL_MARGIN * target_kl:
                break
        return np.mean(terms, axis=0).tolist()

    @classmethod
    def _like(cls, saved: State, network: Any, value_network: Any) -> Self:
        unknown: dict[str, Any] = dict.fromkeys(("ob_space", "ac_space", "nbatch_act", "nbatch_train", "nsteps"))
        return cls(policy=saved_policy(saved, network, value_network), comm=ALONE, **unknown, **saved["settings"])
