"""Keeping batches of one image away from oneDNN, which on some processors convolves them 100 times slower than two."""

from collections.abc import Callable
from typing import Any

import numpy as np

from baselines._tensor.compilation import _filled, _leaves


def doubling_single_rows(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, whose arguments and results are batches or None, such that it sees a batch of one as two."""

    def call(*batches: Any) -> Any:
        if len(batches[0]) != 1:
            return function(*batches)
        results = function(*(None if batch is None else np.repeat(batch, 2, axis=0) for batch in batches))
        return _filled(results, (result[:1] for result in _leaves(results) if result is not None))

    return call
