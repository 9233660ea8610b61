"""A running matrix of second moments, and its eigendecomposition."""

import contextlib
import math
from collections.abc import Sequence

import numpy as np

from baselines._tensor.backend import tf

_SMALLEST_EIGENVALUE = 1e-6
_WIDEST_AT_EVERY_UPDATE = 256
_LONGEST_PERIOD = 100


class Factor:
    """A diagonal factor holds a vector, and needs no eigenvectors. Until the first decomposition, `values` are 0."""

    def __init__(self, width: int, is_diagonal: bool = False) -> None:
        self.width = width
        shape = (width,) if is_diagonal else (width, width)
        self.moments = tf.Variable(tf.zeros(shape), trainable=False)
        self.values = tf.Variable(tf.zeros(width), trainable=False)
        self.vectors = None if is_diagonal else tf.Variable(tf.zeros(shape), trainable=False)
        # A decomposition costs width^3 and an update width^2 a sample, so wide factors are decomposed less often.
        self.period = 1 if is_diagonal else min(math.ceil((width / _WIDEST_AT_EVERY_UPDATE) ** 2), _LONGEST_PERIOD)

    @property
    def variables(self) -> dict[str, tf.Variable]:
        return {name: value for name, value in vars(self).items() if isinstance(value, tf.Variable)}

    def blend(self, estimate: tf.Tensor, weight: tf.Tensor) -> None:
        self.moments.assign_add(weight * (tf.reshape(estimate, self.moments.shape) - self.moments))


def decompose(factors: Sequence[Factor]) -> None:
    """Renew the factors' eigenvalues and eigenvectors, with one call of Python for all of them."""
    matrices = [factor.moments for factor in factors if factor.vectors is not None]
    parts = iter(tf.numpy_function(_decompose_each, matrices, [tf.float32] * 2 * len(matrices)) if matrices else ())
    for factor in factors:
        values = factor.moments
        if factor.vectors is not None:
            values = next(parts)
            factor.vectors.assign(next(parts))
        factor.values.assign(tf.where(values <= _SMALLEST_EIGENVALUE, 0.0, values))


def _decompose_each(*matrices: np.ndarray) -> list[np.ndarray]:
    return [part for matrix in matrices for part in eigendecomposition(matrix)]


def eigendecomposition(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues, and eigenvectors as columns. Where there are none to be had, those of the diagonal.

    NumPy's solver works in float64, and unlike TensorFlow's it can fail without ending the graph that called it.
    """
    if np.isfinite(matrix).all():
        with contextlib.suppress(np.linalg.LinAlgError):
            return np.linalg.eigh(matrix)
    return matrix.diagonal().copy(), np.eye(len(matrix), dtype=matrix.dtype)
