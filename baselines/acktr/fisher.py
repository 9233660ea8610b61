"""A policy's Fisher matrix as blocks that are Kronecker products of two factors.

Martens and Grosse, 2015, arXiv:1503.05671; for convolutions, Grosse and Martens, 2016, arXiv:1602.01407.
"""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from baselines import kit
from baselines.kit import tf

from .taps import Use, by_position, linear_layers, patches

# A kernel with more rows is cut into blocks, so that memory and time grow no faster than its size.
WIDEST_FACTOR = 4096
SMALLEST_EIGENVALUE = 1e-6
WIDEST_AT_EVERY_UPDATE = 256
LONGEST_PERIOD = 100


class Factor:
    """A running matrix of second moments, and its eigendecomposition. Until the first, `values` are 0.

    A diagonal factor holds a vector, and needs no eigenvectors.
    """

    def __init__(self, width: int, is_diagonal: bool = False) -> None:
        self.width = width
        shape = (width,) if is_diagonal else (width, width)
        self.moments = tf.Variable(tf.zeros(shape), trainable=False)
        self.values = tf.Variable(tf.zeros(width), trainable=False)
        self.vectors = None if is_diagonal else tf.Variable(tf.zeros(shape), trainable=False)
        # A decomposition costs width^3 and an update width^2 a sample, so wide factors are decomposed less often.
        self.period = 1 if is_diagonal else min(math.ceil((width / WIDEST_AT_EVERY_UPDATE) ** 2), LONGEST_PERIOD)

    @property
    def variables(self) -> dict[str, tf.Variable]:
        return {name: value for name, value in vars(self).items() if isinstance(value, tf.Variable)}

    def blend(self, estimate: tf.Tensor, weight: tf.Tensor) -> None:
        self.moments.assign_add(weight * (tf.reshape(estimate, self.moments.shape) - self.moments))


def decompose(factors: Sequence[Factor]) -> None:
    """Renew the factors' eigenvalues and eigenvectors, with one call of Python for all of them."""
    matrices = [factor.moments for factor in factors if factor.vectors is not None]
    parts = iter(tf.numpy_function(decompose_each, matrices, [tf.float32] * 2 * len(matrices)) if matrices else ())
    for factor in factors:
        values = factor.moments
        if factor.vectors is not None:
            values = next(parts)
            factor.vectors.assign(next(parts))
        factor.values.assign(tf.where(values <= SMALLEST_EIGENVALUE, 0.0, values))


def decompose_each(*matrices: np.ndarray) -> list[np.ndarray]:
    return [part for matrix in matrices for part in eigendecomposition(matrix)]


def eigendecomposition(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues, and eigenvectors as columns. Where there are none to be had, those of the diagonal.

    NumPy's solver works in float64, and unlike TensorFlow's it can fail without ending the graph that called it.
    """
    if np.isfinite(matrix).all():
        with contextlib.suppress(np.linalg.LinAlgError):
            return np.linalg.eigh(matrix)
    return matrix.diagonal().copy(), np.eye(len(matrix), dtype=matrix.dtype)


class Block(NamedTuple):
    """A stretch of the flat gradient, seen as a matrix of inputs by outputs. A vector has no `inputs`."""

    inputs: Factor | None
    outputs: Factor

    @property
    def shape(self) -> tuple[int, int]:
        return 1 if self.inputs is None else self.inputs.width, self.outputs.width

    def solve(self, gradient: tf.Tensor, damping: float) -> tf.Tensor:
        """(inputs x outputs + damping)^-1 times the gradient, where x is the Kronecker product."""
        left, right = self.inputs and self.inputs.vectors, self.outputs.vectors
        curvature = self.outputs.values * (1.0 if self.inputs is None else self.inputs.values[:, None])
        matrix = tf.reshape(gradient, self.shape)
        matrix = matrix if left is None else tf.matmul(left, matrix, transpose_a=True)
        matrix = matrix if right is None else tf.matmul(matrix, right)
        matrix /= curvature + damping
        matrix = matrix if right is None else tf.matmul(matrix, right, transpose_b=True)
        return matrix if left is None else tf.matmul(left, matrix)


class Signals(NamedTuple):
    """What a batch shows. A delta is the gradient of one sample's log-likelihood at a layer's outputs."""

    samples: int
    patches: dict[Any, tf.Tensor]
    deltas: dict[Any, tf.Tensor]
    logstd_deltas: Any
    gradients: list[tf.Tensor]
    """Of the summed log-likelihood, for each variable that has a diagonal factor."""


class Fisher:
    """The estimate of a policy's Fisher matrix. `blocks` cover its trainable variables, in their order."""

    def __init__(self, policy: kit.ActorCritic) -> None:
        self._head = policy.policy_head
        self._positions = {layer: n for layer, n in linear_layers(policy).items() if layer.trainable_weights}
        self.layers = list(self._positions)
        self.blocks: list[Block] = []
        self._estimators: dict[Factor, Callable[[Signals], tf.Tensor]] = {}
        self._output_factors: dict[Any, Factor] = {}
        self._other_variables: list[tf.Variable] = []

        owners = {id(weight.value): layer for layer in self.layers for weight in layer.weights}
        for variable in kit.variables_of(policy):
            layer, size = owners.get(id(variable)), math.prod(variable.shape)
            if variable is getattr(policy.policy_head, "logstd", None):
                self.blocks.append(Block(None, self._factor(size, lambda seen: mean_outer(seen.logstd_deltas))))
            elif layer is None:
                self._add_other(variable, size)
            elif layer.bias is not None and variable is layer.bias.value:
                self._add_bias(layer, size)
            else:
                self._add_kernel(layer, size // variable.shape[-1], variable.shape[-1])
        self.factors = list(self._estimators)

    def estimate(
        self,
        tape: tf.GradientTape,
        uses: dict[Any, list[Use]],
        pd: Any,
        values: tf.Tensor,
        actions: tf.Tensor,
        noise: tf.Tensor,
        value_weight: float,
    ) -> list[tf.Tensor]:
        """Each factor on one batch, from a persistent tape that saw the policy give `pd` and `values`.

        The value counts as the mean of a Gaussian, from which `noise` draws.
        """
        with tape:
            logstds = []
            if getattr(self._head, "logstd", None) is not None:
                pd = self._head.pdfromflat(pd.flatparam())  # a row of logstd for each sample, and so a gradient
                logstds.append(pd.logstd)
            errors = values - tf.stop_gradient(values + noise)
            likelihood = tf.reduce_sum(pd.logp(actions) - value_weight * tf.square(errors))
        outputs = [[use.outputs for use in calls] for calls in uses.values()]
        deltas, logstd_deltas, gradients = tape.gradient(
            likelihood, (outputs, logstds, self._other_variables), unconnected_gradients="zero"
        )
        # Several uses of a layer count as further positions, as in a convolution.
        seen = Signals(
            values.shape[0],
            {
                layer: tf.concat([patches(layer, use.inputs) for use in calls], axis=1)
                for layer, calls in uses.items()
                if hasattr(layer, "kernel")
            },
            {
                layer: tf.concat([by_position(layer, part) for part in parts], axis=1)
                for layer, parts in zip(uses, deltas, strict=True)
            },
            logstd_deltas[0] if logstds else None,
            gradients,
        )
        return [estimator(seen) for estimator in self._estimators.values()]

    def solve(self, gradient: tf.Tensor, damping: float) -> tf.Tensor:
        """The natural gradient for a flat gradient, by the factors' latest decompositions."""
        pieces = tf.split(gradient, [math.prod(block.shape) for block in self.blocks])
        return kit.flatten([block.solve(piece, damping) for block, piece in zip(self.blocks, pieces, strict=True)])

    def _add_kernel(self, layer: Any, fan_in: int, fan_out: int) -> None:
        def inputs(rows: slice) -> Factor:
            return self._factor(
                len(range(fan_in)[rows]),
                lambda seen: mean_outer(seen.patches[layer][..., rows]) / self._positions[layer],
            )

        width = math.ceil(fan_in / math.ceil(fan_in / WIDEST_FACTOR))
        for first in range(0, fan_in, width):
            self.blocks.append(Block(inputs(slice(first, first + width)), self._outputs(layer, fan_out)))

    def _add_bias(self, layer: Any, size: int) -> None:
        if self._positions[layer] == 1:  # the kernel's factor, which spares a decomposition
            factor = self._outputs(layer, size)
        else:
            factor = self._factor(size, lambda seen: mean_outer(tf.reduce_sum(seen.deltas[layer], axis=1)))
        self.blocks.append(Block(None, factor))

    def _add_other(self, variable: tf.Variable, size: int) -> None:
        """The samples' gradients are independent and have mean 0, so the square of their sum shows the diagonal."""
        index = len(self._other_variables)
        self._other_variables.append(variable)
        factor = self._factor(size, lambda seen: tf.square(seen.gradients[index]) / seen.samples, is_diagonal=True)
        self.blocks.append(Block(None, factor))

    def _outputs(self, layer: Any, width: int) -> Factor:
        if layer not in self._output_factors:
            scale = self._positions[layer] ** 2
            self._output_factors[layer] = self._factor(width, lambda seen: scale * mean_outer(seen.deltas[layer]))
        return self._output_factors[layer]

    def _factor(self, width: int, estimator: Callable[[Signals], tf.Tensor], is_diagonal: bool = False) -> Factor:
        widths = [other.width for other in self._estimators if other.vectors is not None] + [width] * (not is_diagonal)
        size = 16 * sum(each**2 for each in widths)  # moments and eigenvectors, and the next of both
        what = f"K-FAC on layers of up to {max(widths, default=0):,} units"
        kit.check_memory(size, what, "Use narrower layers, or a2c.")
        factor = Factor(width, is_diagonal)
        self._estimators[factor] = estimator
        return factor


def mean_outer(vectors: tf.Tensor) -> tf.Tensor:
    """The mean outer product of the vectors along the last axis."""
    rows = tf.reshape(vectors, (-1, vectors.shape[-1]))
    return tf.matmul(rows, rows, transpose_a=True) / rows.shape[0]
