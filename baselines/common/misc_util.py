"""Small general helpers."""

import random
import sys

import numpy as np

from baselines._mpi.launcher import launcher_rank

__all__ = ["set_global_seeds"]


def set_global_seeds(i: int | None) -> None:
    """Seed `random`, NumPy and, if it is imported, TensorFlow with `i + 1000 * rank`. None does nothing."""
    if i is None:
        return
    seed = (int(i) + 1000 * launcher_rank()) % 2**32
    if keras := sys.modules.get("keras"):
        keras.utils.set_random_seed(seed)
    elif tensorflow := sys.modules.get("tensorflow"):
        tensorflow.random.set_seed(seed)
    random.seed(seed)
    np.random.seed(seed)
