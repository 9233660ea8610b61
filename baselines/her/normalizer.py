"""Standardising vectors by running statistics that all ranks share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from baselines.common.running_mean_std import RunningMeanStd
from baselines.kit import Communicator, State

__all__ = ["IdentityNormalizer", "Normalizer"]


class Normalizer:
    """`mean` and `std` only change at `recompute_stats`, which all ranks of `comm` call together.

    The statistics start from one sample of zeros, and `std` is never below `eps`.
    """

    def __init__(self, size: int, eps: float = 1e-2, default_clip_range: float = np.inf, *, comm: Any = None) -> None:
        self.size, self.eps, self.default_clip_range = size, eps, default_clip_range
        self.mean, self.std = np.zeros(size, np.float32), np.ones(size, np.float32)
        # The prior is one row of zeros at the usual eps. It would widen the deviation of what lies far from 0.
        self._comm, self._running = comm, RunningMeanStd(epsilon=min(1, 100 * eps), shape=(size,))
        self._running.var = np.zeros(size)
        self._shared = self._running.get_state()

    def update(self, v: ArrayLike) -> None:
        """Add one vector or a batch."""
        self._running.update(np.reshape(v, (-1, self.size)))

    def recompute_stats(self) -> None:
        if (communicator := Communicator(self._comm)).size > 1:
            self._running.merge_ranks(communicator, self._shared)
        self._shared = self._running.get_state()
        self.mean = self._running.mean.astype(np.float32)
        self.std = np.maximum(np.sqrt(self._running.var), self.eps).astype(np.float32)

    def normalize(self, v: Any, clip_range: float | None = None) -> np.ndarray:
        limit = self.default_clip_range if clip_range is None else clip_range
        return np.minimum(np.maximum((v - self.mean) / self.std, -limit), limit)

    def denormalize(self, v: Any) -> np.ndarray:
        return self.mean + v * self.std

    def get_state(self) -> State:
        """As of the last `recompute_stats`."""
        return {"running": self._shared, "mean": self.mean, "std": self.std}

    def set_state(self, state: State) -> None:
        self._running.set_state(state["running"])
        self._shared, self.mean, self.std = self._running.get_state(), state["mean"], state["std"]


class IdentityNormalizer:
    """Divides by a fixed `std`, and learns nothing."""

    def __init__(self, size: int, std: float = 1.0) -> None:
        self.size = size
        self.mean, self.std = np.zeros(size, np.float32), np.full(size, std, np.float32)

    def update(self, x: ArrayLike) -> None:
        pass

    def recompute_stats(self) -> None:
        pass

    def normalize(self, x: Any, clip_range: float | None = None) -> np.ndarray:
        return x / self.std

    def denormalize(self, x: Any) -> np.ndarray:
        return x * self.std
