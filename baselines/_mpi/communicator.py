"""Collectives that cost nothing, and need no MPI, when there is one process."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from baselines._errors import UsageError
from baselines._mpi.launcher import world
from baselines._mpi.waiting import wait_until

T = TypeVar("T")


class Communicator:
    """The ranks of `comm`; by default all that the launcher started, or this process alone.

    If it `sleeps`, a rank that is early waits without a core, except in `sum`. That makes each call a little slower.
    """

    def __init__(self, comm: Any = None, sleeps: bool = False) -> None:
        if comm is not None and not hasattr(comm, "Allreduce"):
            raise UsageError(f"comm must be an mpi4py communicator, such as MPI.COMM_WORLD, not {comm!r}.")
        self.comm = world() if comm is None else comm
        self.rank: int = 0 if self.comm is None else self.comm.Get_rank()
        self.size: int = 1 if self.comm is None else self.comm.Get_size()
        self._sleeps = sleeps

    @property
    def is_root(self) -> bool:
        return self.rank == 0

    def sum(self, array: np.ndarray) -> np.ndarray:
        if self.size == 1:
            return array
        total = np.empty(array.shape, array.dtype)
        self.comm.Allreduce(np.ascontiguousarray(array), total)
        return total

    def broadcast(self, value: T) -> T:
        """Rank 0's value."""
        return value if self.size == 1 else self._with_all().bcast(value, root=0)

    def gather(self, value: T) -> list[T]:
        """Every rank's value, on every rank."""
        return [value] if self.size == 1 else self._with_all().allgather(value)

    def together(self, action: Callable[[], object], kind: type[Exception] = UsageError) -> None:
        """Call `action` on every rank. If it raises an error of this kind on any, all raise that."""
        fault = None
        try:
            action()
        except kind as error:
            fault = error
        for error_of_rank in self.gather(fault):
            if error_of_rank is not None:
                raise error_of_rank

    def barrier(self) -> None:
        if self.size > 1:
            self._with_all().Barrier()

    def _with_all(self) -> Any:
        if self._sleeps:
            wait_until(self.comm.Ibarrier().Test)
        return self.comm


class _OwnProcess:
    """Stands for a communicator of one rank without importing MPI."""

    Allreduce = None

    def Get_rank(self) -> int:
        return 0

    def Get_size(self) -> int:
        return 1


ALONE = _OwnProcess()
"""A `comm` for objects that must not wait for other ranks, even under a launcher."""
