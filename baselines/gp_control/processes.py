"""A Gaussian process for the change of each observed number, in 64 bits and in standardised units."""

import math
from collections.abc import Callable

import numpy as np

from baselines.kit import tf

from .memory import Data

LEAST_NOISE = 1e-5
"""Of the variance. It keeps the kernel matrix invertible for an env with no noise."""


class Processes:
    """Each has a constant mean and a squared exponential kernel, with a length for each input."""

    def __init__(self, inputs: int, outputs: int) -> None:
        self.log_lengths = tf.Variable(np.full((outputs, 1, inputs), math.log(2), np.float32))
        self.log_variance = tf.Variable(np.zeros((outputs, 1, 1), np.float32))
        self.log_noise = tf.Variable(np.full((outputs, 1, 1), math.log(0.01), np.float32))
        self.mean = tf.Variable(np.zeros((outputs, 1, 1), np.float32))

    def loss(self, data: Data) -> tf.Tensor:
        """The negative log marginal likelihood without its constant, for each transition and process."""
        matrix, targets = self._system(data)

        @tf.custom_gradient
        def of_system(matrix: tf.Tensor, targets: tf.Tensor) -> tuple[tf.Tensor, Callable[..., tuple]]:
            """The gradient in closed form takes a third of the work of that through the factorisation."""
            factor = tf.linalg.cholesky(matrix)
            root = tf.linalg.triangular_solve(factor, tf.eye(matrix.shape[1], dtype=tf.float64)[None])
            inverse = tf.matmul(root, root, transpose_a=True)
            weights = inverse @ targets
            value = tf.reduce_sum(targets * weights) / 2 + tf.reduce_sum(tf.math.log(tf.linalg.diag_part(factor)))
            return value, lambda up: (up / 2 * (inverse - weights * tf.linalg.matrix_transpose(weights)), up * weights)

        return of_system(matrix, targets) / (tf.reduce_sum(data.is_real) * matrix.shape[0])

    def conditioned(self, data: Data) -> Callable[[tf.Tensor], tf.Tensor]:
        """The function from inputs [row, input] to the expected changes [row, output]. It factorises only once."""
        matrix, targets = self._system(data)
        weights = tf.linalg.cholesky_solve(tf.linalg.cholesky(matrix), targets)
        kernel, mean = self._kernel_with(data.inputs), _wide(self.mean)
        return lambda inputs: tf.transpose((mean + kernel(inputs) @ weights)[:, :, 0])

    def _kernel_with(self, points: tf.Tensor) -> Callable[[tf.Tensor], tf.Tensor]:
        """The function from inputs to their covariances with these, [output, row, point]."""
        lengths = tf.exp(_wide(self.log_lengths))
        known = points / lengths
        # With two more columns, the whole exponent is one product of matrices.
        own = _wide(self.log_variance) - _half_square(known)
        known = tf.concat([known, own, tf.ones_like(own)], axis=2)

        def kernel(inputs: tf.Tensor) -> tf.Tensor:
            scaled = inputs / lengths
            half = _half_square(scaled)
            return tf.exp(tf.matmul(tf.concat([scaled, tf.ones_like(half), -half], axis=2), known, transpose_b=True))

        return kernel

    def _system(self, data: Data) -> tuple[tf.Tensor, tf.Tensor]:
        """K and Y. A row that only fills up has a 1 on the diagonal and a target of 0, and so changes nothing."""
        is_real = tf.convert_to_tensor(data.is_real)
        noise = tf.exp(_wide(self.log_noise)) + LEAST_NOISE * tf.exp(_wide(self.log_variance)) + LEAST_NOISE**2
        covariances = self._kernel_with(data.inputs)(data.inputs) * (is_real * tf.transpose(is_real))
        matrix = covariances + tf.linalg.diag((is_real * noise + 1 - is_real)[:, :, 0])
        return matrix, is_real * (tf.transpose(data.changes)[:, :, None] - _wide(self.mean))


def _wide(variable: tf.Variable) -> tf.Tensor:
    return tf.cast(variable, tf.float64)


def _half_square(rows: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.square(rows), axis=2, keepdims=True) / 2
