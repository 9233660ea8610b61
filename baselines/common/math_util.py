"""Small numerical helpers."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from baselines._errors import UsageError

__all__ = [
    "discount",
    "discount_with_boundaries",
    "explained_variance",
    "explained_variance_2d",
    "flatten_arrays",
    "ncc",
    "unflatten_vector",
]


def discount(x: ArrayLike, gamma: float) -> np.ndarray:
    """y[t] = x[t] + gamma * x[t + 1] + gamma² * x[t + 2] + … along the first axis, in float64."""
    return _backward_sums(_series(x), np.asarray(gamma))


def discount_with_boundaries(X: ArrayLike, New: ArrayLike, gamma: float) -> np.ndarray:
    """`discount` within each episode. `New[t]` is true at an episode's first step. Floats keep their type."""
    values, ends = _series(X), np.roll(_series(New), -1, axis=0)
    if ends.shape != values.shape[: ends.ndim]:
        raise UsageError(
            f"The values have shape {values.shape} and the episode flags {ends.shape}. Give one flag for each step."
        )
    decays = np.where(ends, 0.0, gamma)
    sums = _backward_sums(values, decays.reshape(ends.shape + (1,) * (values.ndim - ends.ndim)))
    return sums.astype(values.dtype) if values.dtype.kind == "f" else sums


def explained_variance(ypred: ArrayLike, y: ArrayLike) -> float:
    """1 - Var(y - ypred) / Var(y): 1 for a perfect prediction, 0 for a constant one, NaN for constant y."""
    predicted, actual = _pair(ypred, y, ndim=1)
    variance = np.var(actual - actual[:1])  # the shift makes it exactly 0 for constant y
    return float("nan") if variance == 0 else float(1 - np.var(actual - predicted) / variance)


def explained_variance_2d(ypred: ArrayLike, y: ArrayLike) -> np.ndarray:
    """The explained variance of each column, or 0 where y's variance is under 1e-10."""
    predicted, actual = _pair(ypred, y, ndim=2)
    variances = np.var(actual, axis=0)
    unexplained = np.var(actual - predicted, axis=0) / np.maximum(variances, 1e-10)
    return np.where(variances < 1e-10, 0.0, 1 - unexplained)


def ncc(ypred: ArrayLike, y: ArrayLike) -> float:
    """The correlation coefficient of two vectors."""
    return float(np.corrcoef(*_pair(ypred, y, ndim=1))[0, 1])


def flatten_arrays(arrs: Iterable[ArrayLike]) -> np.ndarray:
    return np.concatenate([np.ravel(array) for array in arrs])


def unflatten_vector(vec: ArrayLike, shapes: Iterable[Sequence[int]]) -> list[np.ndarray]:
    """Undo `flatten_arrays`. The pieces are views of `vec`."""
    vector, shapes = np.asarray(vec), list(shapes)
    sizes = [math.prod(shape) for shape in shapes]
    if vector.shape != (sum(sizes),):
        raise UsageError(f"The shapes {shapes} need a vector of {sum(sizes)} numbers, not shape {vector.shape}.")
    ends = np.cumsum(sizes)
    return [vector[end - size : end].reshape(shape) for end, size, shape in zip(ends, sizes, shapes, strict=True)]


def _pair(ypred: ArrayLike, y: ArrayLike, ndim: int) -> tuple[np.ndarray, np.ndarray]:
    predicted, actual = np.asarray(ypred, np.float64), np.asarray(y, np.float64)
    if predicted.ndim != ndim or predicted.shape != actual.shape:
        raise UsageError(f"Expected two {ndim}-D arrays of one shape, got {predicted.shape} and {actual.shape}.")
    return predicted, actual


def _series(x: ArrayLike) -> np.ndarray:
    series = np.asarray(x)
    if series.ndim == 0:
        raise UsageError(f"Can't discount over {x!r}. Give a list or an array with time as its first axis.")
    return series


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
