"""A policy with two values, PPO's update for it, and the networks that measure novelty."""

from collections.abc import Callable
from typing import Any, Self

from baselines._errors import UsageError
from baselines._mpi.communicator import ALONE, Communicator
from baselines._storage.state_file import State
from baselines._tensor.gradients import RankMean
from baselines._tensor.policy_model import PolicyModel, saved_policy
from baselines.common.mpi_util import sync_from_root
from baselines.ppo2._update import Update
from baselines.rnd._novelty import Novelty
from baselines.rnd._policy import TwoValuePolicy


class Model(PolicyModel):
    """What `rnd.learn` returns. `step` and `value` give the value of the env's own rewards."""

    _policy: TwoValuePolicy
    _kept_settings = ("predictor_hidden",)

    def __init__(
        self,
        make_policy: Callable[..., Any],
        comm: Any,
        num_envs: int | None = None,
        *,
        ext_coef: float,
        int_coef: float,
        predictor_hidden: int,
        **loss_settings: Any,
    ) -> None:
        """`make_policy` is from `build_policy`. `loss_settings` are ent_coef, vf_coef and max_grad_norm."""
        settings = {"ext_coef": ext_coef, "int_coef": int_coef, "predictor_hidden": predictor_hidden, **loss_settings}
        super().__init__("rnd", make_policy(num_envs, _kind=TwoValuePolicy), comm, settings)
        communicator, head = Communicator(comm), self._policy._intrinsic_weights
        sync_from_root(None, head.variables, comm)
        self._update = Update(
            self._policy, RankMean(communicator), self._uses_xla, value_weights=(ext_coef, int_coef), **loss_settings
        )
        self._novelty = Novelty(self._interface.observations, predictor_hidden, communicator)
        self._parts = {"optimizer": self._update.adam, "intrinsic_head": head, "novelty": self._novelty}

    def _set_networks(self, saved: State) -> None:
        # Otherwise the predictor would silently start again, and all that the model has seen would count as new.
        width = saved["settings"]["predictor_hidden"] if saved["algorithm"] == "rnd" else None
        if width not in (None, self._settings["predictor_hidden"]):
            name = saved.get("path", "The saved model")
            raise UsageError(f"{name} has another predictor. Set predictor_hidden={width}, or use baselines.load.")
        super()._set_networks(saved)

    @classmethod
    def _like(cls, saved: State, network: Any, value_network: Any) -> Self:
        return cls(saved_policy(saved, network, value_network), ALONE, **saved["settings"])
