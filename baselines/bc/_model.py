"""A cloned policy."""

from typing import Any

from baselines._mpi.communicator import Communicator
from baselines.bc._cloner import Cloner
from baselines.ppo1._policy import ActingModel, Policy


class Model(ActingModel):
    """What `bc.learn` returns. Its values are untrained, and are there so that other algorithms can start from it."""

    def __init__(self, policy: Policy, comm: Any, **settings: Any) -> None:
        """`settings` are those of `Cloner`."""
        self._cloner = Cloner(policy, Communicator(comm), **settings)
        super().__init__("bc", policy, comm, settings)
        self._parts["optimizer"] = self._cloner.adam
