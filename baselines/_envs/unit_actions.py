"""Continuous actions from -1 to 1, which are stretched to the env's bounds."""

import math

import numpy as np
from gymnasium import spaces

from baselines._envs.coding import ActionCoder
from baselines._envs.spaces import meant_bounds
from baselines._errors import UsageError


class UnitActions:
    """Turns flat actions from -1 to 1 into the env's, which are `centre + radius * action`. There are `size`."""

    def __init__(self, coder: ActionCoder, algorithm: str) -> None:
        space = coder.space
        if not isinstance(space, spaces.Box):
            others = "deepq or ppo2" if isinstance(space, spaces.Discrete) else "ppo2"
            raise UsageError(f"{algorithm} needs Box actions, and this env has {space}. Use {others} for it.")
        if not (np.isfinite(meant_bounds(space)).all() if coder.scales_by_bounds else space.is_bounded()):
            raise UsageError(
                f"{algorithm} needs finite action bounds, and this env has {space}. Give its action_space finite "
                "ones, or use ppo2."
            )
        low, high = (np.ravel(bound).astype(np.float64) for bound in (space.low, space.high))
        self.size = math.prod(space.shape)
        self.centre, self.radius = (high + low) / 2, (high - low) / 2
        self._dtype = np.promote_types(space.dtype, np.float32)
        self._clip = coder.fitted

    def stretched(self, unit: np.ndarray) -> np.ndarray:
        return (self.centre + self.radius * unit).astype(self._dtype)

    def to_env(self, unit: np.ndarray) -> np.ndarray:
        return self._clip(self.stretched(unit))

    def from_env(self, flat: np.ndarray) -> np.ndarray:
        return np.clip((flat - self.centre) / np.where(self.radius > 0, self.radius, 1), -1, 1).astype(np.float32)

    def to_samples(self, actions: np.ndarray) -> np.ndarray:
        return self.from_env(np.reshape(actions, (-1, self.size)))

    def uniform(self, rng: np.random.Generator, rows: int) -> np.ndarray:
        return rng.uniform(-1, 1, (rows, self.size)).astype(np.float32)
