"""Adam for a flat gradient that each rank computes on its own data."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from baselines._errors import UsageError
from baselines._mpi.communicator import Communicator
from baselines._tensor.compilation import compile_function
from baselines._tensor.optimizers import Adam
from baselines.common.mpi_util import sync_from_root

__all__ = ["MpiAdam"]

_UPDATES_BETWEEN_CHECKS = 100


class MpiAdam:
    """Averages the ranks' gradients, or with `scale_grad_by_procs=False` sums them. Works without MPI too."""

    def __init__(
        self,
        var_list: Sequence[Any],
        *,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        scale_grad_by_procs: bool = True,
        comm: Any = None,
    ) -> None:
        self.var_list = list(var_list)
        self.scale_grad_by_procs = scale_grad_by_procs
        self.t = 0
        self._communicator = Communicator(comm)
        self._adam = Adam(self.var_list, beta1, beta2, epsilon)
        self._apply = compile_function(self._adam.apply, xla=False)

    def update(self, localg: ArrayLike, stepsize: float) -> None:
        """Take one step. `localg` is this rank's gradient, flattened in the order of `var_list`."""
        gradient: np.ndarray = np.asarray(localg, np.float32)
        if gradient.shape != (self._adam.size,):
            raise UsageError(f"Expected a flat gradient of {self._adam.size} numbers, got shape {gradient.shape}.")
        if self.t % _UPDATES_BETWEEN_CHECKS == 0:
            self.check_synced()
        gradient = self._communicator.sum(gradient)
        if self.scale_grad_by_procs:
            gradient = gradient / self._communicator.size
        self._apply(gradient, np.array(stepsize, np.float32))
        self.t += 1

    def sync(self) -> None:
        """Give every rank the weights of rank 0."""
        sync_from_root(self.var_list, self._communicator.comm)

    def check_synced(self) -> None:
        if self._communicator.size > 1:
            checksum = zlib.crc32(b"".join(variable.numpy().tobytes() for variable in self.var_list))
            if len(set(self._communicator.gather(checksum))) > 1:
                raise AssertionError("The ranks have different weights. Call sync() before the first update.")
