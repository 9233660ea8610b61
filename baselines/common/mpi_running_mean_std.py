"""A running mean and standard deviation that all ranks share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from baselines._mpi.communicator import Communicator
from baselines.common import running_mean_std

__all__ = ["RunningMeanStd"]


class RunningMeanStd(running_mean_std.RunningMeanStd):
    """All ranks of `comm` call `update` together, each with its own batch. Works without MPI too."""

    def __init__(self, epsilon: float = 1e-2, shape: tuple[int, ...] = (), *, comm: Any = None) -> None:
        super().__init__(epsilon, shape)
        self.shape = shape
        self._comm = comm

    @property
    def std(self) -> np.ndarray:
        """Never below 0.1, so that an input that hardly varies isn't blown up."""
        return np.sqrt(np.maximum(self.var, 1e-2))

    def update(self, x: ArrayLike) -> None:
        self.update_over(Communicator(self._comm), x)

    def update_over(self, communicator: Communicator, x: ArrayLike) -> None:
        shared = self.get_state()
        super().update(x)
        if communicator.size > 1:
            self.merge_ranks(communicator, shared)
