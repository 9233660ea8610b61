"""The transitions on which the Gaussian processes are conditioned. The model's file keeps them."""

from typing import NamedTuple

import numpy as np

from baselines import kit

CHUNK = 100


class Data(NamedTuple):
    """Standardised transitions. Rows of zeros fill it up, so that a compiled function always sees one shape."""

    inputs: np.ndarray
    """Observations, and then actions from -1 to 1."""
    changes: np.ndarray
    is_real: np.ndarray


class Units(NamedTuple):
    """The means and deviations of observations and of their changes."""

    mean: np.ndarray
    std: np.ndarray
    mean_change: np.ndarray
    change_std: np.ndarray


class Memory:
    """Each of `rows` is an observation, an action, and the change of the observation."""

    def __init__(self, obs_size: int, action_size: int) -> None:
        self._obs_size, self.rows = obs_size, np.zeros((0, 2 * obs_size + action_size))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def obs(self) -> np.ndarray:
        return self.rows[:, : self._obs_size]

    def add(self, rows: np.ndarray, capacity: int) -> None:
        """When it is full, the older of the two closest transitions goes.

        Dropping the oldest would leave only the states near the goal, and the way there would be forgotten.
        """
        for start in range(0, max(len(rows), 1), CHUNK):
            self.rows = np.concatenate([self.rows, rows[start : start + CHUNK]])
            if len(self) > capacity:
                self.rows = np.delete(self.rows, _crowded(self.data(len(self)).inputs, len(self) - capacity), axis=0)

    def units(self) -> Units:
        changes, std = self.rows[:, -self._obs_size :], self.obs.std(axis=0)
        # A number that has stood still still needs a unit.
        std = np.where(np.ptp(self.obs, axis=0) > 0, std, np.maximum(abs(self.obs[0]), 1))
        return Units(self.obs.mean(axis=0), std, changes.mean(axis=0), np.maximum(changes.std(axis=0), 1e-9 * std))

    def data(self, size: int) -> Data:
        (mean, std, mean_change, change_std), width = self.units(), self._obs_size
        inputs = np.hstack([(self.obs - mean) / std, self.rows[:, width:-width]])
        parts = inputs, (self.rows[:, -width:] - mean_change) / change_std, np.ones((len(self), 1))
        return Data(*(np.pad(part, [(0, size - len(self)), (0, 0)]) for part in parts))

    def get_state(self) -> kit.State:
        return {"rows": self.rows}

    def set_state(self, state: kit.State) -> None:
        rows = state["rows"]
        if np.shape(rows)[1:] != self.rows.shape[1:] or not np.isfinite(rows).all():
            raise kit.UsageError("The model's transitions are damaged. Use another copy.")
        self.rows = np.array(rows, float)


def _crowded(points: np.ndarray, count: int) -> list[int]:
    squares = np.square(points).sum(axis=1)
    distances = squares[:, None] + squares - 2 * points @ points.T
    distances[np.tril_indices(len(points))] = np.inf
    found = []
    for _ in range(count):
        found.append(older := int(distances.argmin()) // len(points))
        distances[older] = distances[:, older] = np.inf
    return found
