"""Small numerical helpers."""

import numpy as np
from numpy.typing import ArrayLike

__all__ = ["explained_variance"]


def explained_variance(ypred: ArrayLike, y: ArrayLike) -> float:
    """1 - Var(y - ypred) / Var(y): 1 for a perfect prediction, 0 for a constant one, NaN for constant y."""
    predicted, actual = np.asarray(ypred), np.asarray(y)
    if predicted.ndim != 1 or predicted.shape != actual.shape:
        raise ValueError(f"Expected two vectors of one length, got shapes {predicted.shape} and {actual.shape}.")
    variance = np.var(actual)
    return float("nan") if variance == 0 else float(1 - np.var(actual - predicted) / variance)


def _backward_sums(values: np.ndarray, decays: np.ndarray) -> np.ndarray:
    """y[t] = values[t] + decays[t] * y[t + 1] along the first axis, in float64.

    Each pass doubles the span that is summed, so T steps take log2(T) array operations.
    """
    sums = np.array(values, np.float64)
    weights = np.array(np.broadcast_to(decays, sums.shape), np.float64)
    span = 1
    while span < len(sums):
        sums[:-span] += weights[:-span] * sums[span:]
        weights[:-span] *= weights[span:]
        span *= 2
    return sums
