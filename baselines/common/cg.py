"""The method of conjugate gradients."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from baselines._errors import UsageError
from baselines.common.console_util import fmt_row

__all__ = ["cg"]

_COLUMN_WIDTH = 13


def cg(
    f_Ax: Callable[[np.ndarray], ArrayLike],
    b: ArrayLike,
    cg_iters: int = 10,
    callback: Callable[[np.ndarray], object] | None = None,
    verbose: bool = False,
    residual_tol: float = 1e-10,
) -> np.ndarray:
    """Solve Ax = b, from x = 0, for a symmetric positive definite A that is known by `f_Ax(x)` = Ax.

    Stops after `cg_iters` steps, or after one that takes the residual's squared norm under `residual_tol`.
    `callback` gets the first x and the x after each step; `verbose` prints a row for each.
    """
    residual = np.asarray(b)
    if residual.ndim != 1:
        raise UsageError(f"b has shape {residual.shape}. Flatten it to a vector.")
    residual = residual.astype(np.result_type(residual, np.float32))
    x, direction, squared_norm = np.zeros_like(residual), residual, residual @ residual

    def report(steps: int) -> None:
        if callback is not None:
            callback(x)
        if verbose:
            print(fmt_row(_COLUMN_WIDTH, [steps, np.sqrt(squared_norm), np.linalg.norm(x)]))

    if verbose:
        print(fmt_row(_COLUMN_WIDTH, ["step", "residual norm", "solution norm"], header=True))
    report(0)
    for steps in range(1, cg_iters + 1):
        product = np.asarray(f_Ax(direction), x.dtype)
        if product.shape != x.shape:
            raise UsageError(f"f_Ax returned shape {product.shape}. Make it return b's shape, {x.shape}.")
        curvature = direction @ product
        if curvature == 0 or squared_norm == 0:  # as for b = 0, where a step would divide 0 by 0
            break
        step_size = squared_norm / curvature
        x = x + step_size * direction
        residual = residual - step_size * product
        previous, squared_norm = squared_norm, residual @ residual
        direction = residual + squared_norm / previous * direction
        report(steps)
        if squared_norm < residual_tol:
            break
    return x
