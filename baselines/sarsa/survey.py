"""The range of each observed number: its bounds where they mean something, and else what random actions reach."""

import numpy as np

from baselines import kit

from .features import Inputs

LEAST_SHARE = 1 / 20
"""Bounds of which a number covers less only stand for none, and would put all its values in one tile."""
LARGEST_BOUND = 1e18


class Survey:
    """Watches the first steps. The scale is then fixed, because the weights have their meaning from it."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self.is_bounded = np.maximum(abs(inputs.low), abs(inputs.high)) < LARGEST_BOUND
        self._low, self._high = np.where(self.is_bounded, [inputs.low, inputs.high], [[-1.0], [1.0]])
        self.least, self.most = np.zeros((2, len(inputs.columns)))
        self.steps, self.is_over = 0, not len(inputs.columns)

    def add(self, obs: np.ndarray, most_steps: int) -> None:
        """It is over after `most_steps`, or as soon as all bounds have proved to be of use."""
        numbers = obs.reshape(len(obs), -1)[:, self._inputs.columns].astype(float)
        numbers = np.vstack([numbers, self.least, self.most]) if self.steps else numbers
        self.least, self.most, self.steps = numbers.min(axis=0), numbers.max(axis=0), self.steps + len(obs)
        self.is_over = self.steps >= most_steps or bool(self._fills_bounds().all())

    def scale(self) -> np.ndarray:
        """Rows of centres, of radii, and of whether a number is squashed, so that none leaves the range."""
        has_varied = self.most > self.least
        uses_bounds = self._fills_bounds() | (self.is_bounded & ~has_varied)
        seen = np.where(has_varied, self.most - self.least, 2 * np.maximum(abs(self.most), 1))
        centre = np.where(uses_bounds, self._low + self._high, self.least + self.most) / 2
        return np.array([centre, np.where(uses_bounds, self._high - self._low, seen) / 2, ~uses_bounds])

    def get_state(self) -> kit.State:
        return {"least": self.least, "most": self.most, "steps": self.steps, "is_over": self.is_over}

    def set_state(self, state: kit.State) -> None:
        self.least, self.most, self.steps, self.is_over = (state[key] for key in ("least", "most", "steps", "is_over"))

    def _fills_bounds(self) -> np.ndarray:
        return self.is_bounded & (self.most - self.least >= LEAST_SHARE * (self._high - self._low))
