"""What each gradient step has to know of the other ranks' minibatches: the better half, and the returns' moments."""

from typing import Any, NamedTuple

import numpy as np

from baselines import kit


class Selection(NamedTuple):
    """A row for each gradient step. All but `places` are equal on all ranks."""

    top_advantages: Any
    """The higher half of the advantages of all ranks."""
    places: Any
    """For each of this rank's steps, its place in that half, or the half's size if it is not among them."""
    return_mean: Any
    return_variance: Any


def select(advantages: np.ndarray, returns: np.ndarray, communicator: kit.Communicator) -> Selection:
    """For this rank's arrays [gradient step, row]. All ranks call it together, once for a whole update."""
    of_ranks = communicator.gather((advantages, returns))
    all_advantages, all_returns = (np.concatenate(parts, axis=1) for parts in zip(*of_ranks, strict=True))
    half = max(all_advantages.shape[1] // 2, 1)
    order = np.argsort(-all_advantages, axis=1, kind="stable")
    first = sum(own.shape[1] for own, _ in of_ranks[: communicator.rank])
    places = np.argsort(order, axis=1)[:, first : first + advantages.shape[1]]
    return Selection(
        np.take_along_axis(all_advantages, order[:, :half], axis=1),
        np.minimum(places, half).astype(np.int32),
        all_returns.mean(axis=1, dtype=np.float64),
        all_returns.var(axis=1, dtype=np.float64),
    )
