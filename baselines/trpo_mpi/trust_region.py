"""The numerical parts of a trust-region step, on flat vectors and for use in a compiled function."""

from collections.abc import Callable, Sequence

from baselines.kit import flat_gradient, tf

_RESIDUAL_TOLERANCE = 1e-10
_TRIES = 10


def hessian_product(scalar: Callable[[], tf.Tensor], variables: Sequence[tf.Variable], vector: tf.Tensor) -> tf.Tensor:
    """The Hessian of `scalar()` times `vector`, without the matrix (Pearlmutter, 1994)."""
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            value = scalar()
        slope = _dot(flat_gradient(inner, value, variables), vector)
    return flat_gradient(outer, slope, variables)


def conjugate_gradient(
    product: Callable[[tf.Tensor], tf.Tensor], target: tf.Tensor, iterations: int
) -> tuple[tf.Tensor, tf.Tensor]:
    """(x, x'Ax) for Ax = `target`, where `product(v)` is Av. It is `common.cg` for tensors."""

    def goes_on(index: tf.Tensor, _x: tf.Tensor, residual: tf.Tensor, _direction: tf.Tensor) -> tf.Tensor:
        return (index < iterations) & ((index == 0) | (_dot(residual, residual) >= _RESIDUAL_TOLERANCE))

    def refine(index: tf.Tensor, x: tf.Tensor, residual: tf.Tensor, direction: tf.Tensor) -> tuple[tf.Tensor, ...]:
        image, squared_norm = product(direction), _dot(residual, residual)
        length = tf.math.divide_no_nan(squared_norm, _dot(direction, image))
        residual = residual - length * image
        carried = tf.math.divide_no_nan(_dot(residual, residual), squared_norm)
        return index + 1, x + length * direction, residual, residual + carried * direction

    start = (0, tf.zeros_like(target), target, target)
    _, x, residual, _ = tf.while_loop(goes_on, refine, start, parallel_iterations=1)
    return x, _dot(x, target - residual)  # the residual is target - Ax, which saves a product


def backtrack(
    attempt: Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]], fallback: tf.Tensor, is_wanted: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The first of the fractions 1, 1/2, 1/4, ... that `attempt` accepts, with its metrics, or 0 and `fallback`.

    `attempt(fraction)` gives whether to accept, and metrics. Nothing is tried unless `is_wanted`.
    """

    def goes_on(fraction: tf.Tensor, is_accepted: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
        return is_wanted & ~is_accepted & (fraction > 0.5 ** (_TRIES - 1))

    def halve(fraction: tf.Tensor, *_: tf.Tensor) -> tuple[tf.Tensor, ...]:
        return fraction / 2, *attempt(fraction / 2)

    start = (tf.constant(2.0), tf.constant(False), fallback)
    fraction, is_accepted, metrics = tf.while_loop(goes_on, halve, start, parallel_iterations=1)
    return tf.where(is_accepted, fraction, 0.0), tf.where(is_accepted, metrics, fallback)


def _dot(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(a * b)
