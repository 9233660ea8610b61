"""The mean and variance of a stream of batches."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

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
        batch = np.asarray(x, np.float64)
        if len(batch) == 1:  # each step of a single env comes here, and np.var alone costs more than all this
            delta = batch[0] - self.mean
            total = self.count + 1
            shift = delta / total
            self.mean = self.mean + shift
            self.var = (self.var + delta * shift) * (self.count / total)
            self.count = total
        elif len(batch) > 1:
            mean = np.add.reduce(batch) / len(batch)
            self.update_from_moments(mean, np.add.reduce(np.square(batch - mean)) / len(batch), len(batch))

    def update_from_moments(self, batch_mean: Any, batch_var: Any, batch_count: float) -> None:
        """Add a batch by its moments (the pairwise rule of Chan, Golub and LeVeque)."""
        total = self.count + batch_count
        old_share, new_share = self.count / total, batch_count / total
        delta = batch_mean - self.mean
        self.mean = self.mean + delta * new_share
        self.var = self.var * old_share + (batch_var + delta * delta * old_share) * new_share
        self.count = total

    def get_state(self) -> dict[str, Any]:
        return {"mean": np.array(self.mean), "var": np.array(self.var), "count": float(self.count)}

    def set_state(self, state: dict[str, Any]) -> None:
        self.mean, self.var = np.array(state["mean"], np.float64), np.array(state["var"], np.float64)
        self.count = state["count"]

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
