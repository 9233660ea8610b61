"""The kernels in NumPy. A change here needs the same change in `compiled.c`, and a new `VERSION` in both."""

import math
from typing import Any

import numpy as np

VERSION = 1
PRIOR_COUNT = 1e-20  # a heavier prior of mean 0 and variance 1 would outweigh the data in very small or offset units
LINEAR, RELU, TANH = range(3)
_RESOLUTION = 1e-5  # of a deviation, relative to the mean: below it lies the rounding of float32
_ENDLESS = 1e30
_FEW_NUMBERS = 32
_ZERO = np.zeros((), np.float32)  # NumPy takes longer to convert a Python number than to compare a row


def pooled(mean: Any, var: Any, count: float, other_mean: Any, other_var: Any, other_count: float) -> tuple[Any, ...]:
    """The mean, variance and count of two samples together (Chan, Golub and LeVeque's rule)."""
    total = count + other_count
    old_share, new_share = count / total, other_count / total
    delta = other_mean - mean
    return mean + delta * new_share, var * old_share + (other_var + delta * delta * old_share) * new_share, total


def moments_with(rows: Any, mean: Any, var: Any, count: float) -> tuple[Any, ...]:
    """The mean, variance and count after `rows` more samples, in float64."""
    rows = np.asarray(rows, np.float64)
    if len(rows) == 1:
        delta = rows[0] - mean
        shift = delta / (count + 1)
        return mean + shift, (var + delta * shift) * (count / (count + 1)), count + 1
    if not len(rows):
        return mean, var, count
    own_mean = np.add.reduce(rows) / len(rows)
    return pooled(mean, var, count, own_mean, np.add.reduce(np.square(rows - own_mean)) / len(rows), len(rows))


def has_varied(mean: Any, var: Any) -> Any:
    """Whether there is more variance than the prior brings."""
    return var > 10 * PRIOR_COUNT * (1 + np.square(mean))


def deviation(mean: Any, var: Any, epsilon: float, is_observed: bool = False) -> Any:
    """A number that has never varied stays at 0 if it does later: no network has learned what it means.

    What the statistics have taken in, `is_observed`, can't differ from a constant, which saves that check.
    """
    spread = np.hypot(np.sqrt(var + epsilon), _RESOLUTION * mean)
    return spread if is_observed else np.where(has_varied(mean, var), spread, _ENDLESS)


def standardized(values: Any, mean: Any, var: Any, epsilon: float, bound: float, is_observed: bool) -> np.ndarray:
    """As float32, and no larger than `bound`."""
    standard = (values - mean) / deviation(mean, var, epsilon, is_observed)
    return np.minimum(np.maximum(standard, -bound), bound).astype(np.float32)


def discounted(returns: np.ndarray, gamma: float, rewards: Any, largest: float) -> tuple[np.ndarray, float]:
    """Each env's discounted return after a step, and the size of the largest reward so far."""
    return returns * gamma + rewards, max(largest, *map(abs, np.asarray(rewards).tolist()))


def are_finite(first: Any, second: Any) -> bool:
    """A quick test of two arrays, which may also fail for very large numbers."""
    return math.isfinite(_checksum(first) + _checksum(second))


def dense_chain(layers: tuple[tuple[np.ndarray, np.ndarray, int], ...], x: np.ndarray) -> np.ndarray:
    """For each layer a float32 kernel, a bias of one row, and `LINEAR`, `RELU` or `TANH`."""
    for kernel, bias, activation in layers:
        x = x.dot(kernel)
        x += bias
        if activation != LINEAR:
            x = np.tanh(x) if activation == TANH else np.maximum(x, _ZERO)
    return x


def _checksum(numbers: Any) -> float:
    if type(numbers) is np.ndarray and numbers.size <= _FEW_NUMBERS:
        return sum(numbers.ravel().tolist())
    return np.vdot(numbers, numbers)
