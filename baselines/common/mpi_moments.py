"""Moments of data that is spread over the ranks."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from baselines._mpi.communicator import Communicator

__all__ = ["mpi_mean", "mpi_moments"]


def mpi_mean(x: ArrayLike, axis: int = 0, comm: Any = None, keepdims: bool = False) -> tuple[Any, int]:
    """The mean along `axis` of all ranks' `x` joined, and their count. A rank's `x` may be empty."""
    values = np.asarray(x)
    sums = values.sum(axis=axis, keepdims=keepdims, dtype=np.float64)
    totals = Communicator(comm).sum(np.append(sums, values.shape[axis]))
    count = int(totals[-1])
    mean = totals[:-1].reshape(np.shape(sums)) / (count or np.nan)
    return mean.astype(values.dtype if values.dtype.kind == "f" else np.float64), count


def mpi_moments(x: ArrayLike, axis: int = 0, comm: Any = None, keepdims: bool = False) -> tuple[Any, Any, int]:
    """Like `mpi_mean`, but gives (mean, standard deviation, count)."""
    values = np.asarray(x)
    mean, count = mpi_mean(values, axis, comm, keepdims=True)
    variance, _ = mpi_mean(np.square(values - mean), axis, comm, keepdims)
    return mean if keepdims else mean.squeeze(axis), np.sqrt(variance), count
