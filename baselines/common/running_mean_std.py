"""The mean and variance of a stream of batches."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from baselines._kernels import kernels, plain
from baselines._mpi.communicator import Communicator

__all__ = ["RunningMeanStd", "TfRunningMeanStd"]


class RunningMeanStd:
    """Starts as if it had seen `epsilon` samples of mean 0 and variance 1. Its statistics are float64."""

    def __init__(self, epsilon: float = 1e-4, shape: tuple[int, ...] = ()) -> None:
        self.mean: Any = np.zeros(shape)
        self.var: Any = np.ones(shape)
        self.count: float = epsilon

    def update(self, x: ArrayLike) -> None:
        """Add a batch, whose first axis runs over samples."""
        self.mean, self.var, self.count = kernels.moments_with(x, self.mean, self.var, self.count)

    def update_from_moments(self, batch_mean: Any, batch_var: Any, batch_count: float) -> None:
        """Add a batch by its moments."""
        self.mean, self.var, self.count = plain.pooled(
            self.mean, self.var, self.count, batch_mean, batch_var, batch_count
        )

    def get_state(self) -> dict[str, Any]:
        return {"mean": np.array(self.mean), "var": np.array(self.var), "count": float(self.count)}

    def set_state(self, state: dict[str, Any]) -> None:
        self.mean, self.var = np.array(state["mean"], np.float64), np.array(state["var"], np.float64)
        self.count = state["count"]

    def _add_change(self, before: dict[str, Any], after: dict[str, Any]) -> None:
        """Add the samples that another took in between two of its states."""
        if (count := after["count"] - before["count"]) <= 0:
            return
        offset = (after["mean"] - before["mean"]) * (after["count"] / count)
        squares = after["var"] * after["count"] - before["var"] * before["count"]
        var = squares / count - offset * offset * (before["count"] / after["count"])
        self.update_from_moments(before["mean"] + offset, np.maximum(var, 0), count)

    def merge_ranks(self, communicator: Communicator, shared: dict[str, Any]) -> None:
        """Pool what each rank has added since all of them had the state `shared`."""
        if not np.size(self.mean):
            self.count = shared["count"]
            return
        offset = self.mean - shared["mean"]
        shared_squares = shared["var"] * shared["count"]
        added = [
            np.full(np.shape(offset), self.count - shared["count"]),
            offset * self.count,
            (self.var + offset * offset) * self.count - shared_squares,
        ]
        counts, sums, squares = communicator.sum(np.array(added))
        self.count = shared["count"] + float(np.ravel(counts)[0])
        offset = sums / self.count
        self.mean = shared["mean"] + offset
        self.var = np.maximum((shared_squares + squares) / self.count - offset * offset, 0)


TfRunningMeanStd = RunningMeanStd
