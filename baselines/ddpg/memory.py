"""A replay memory for scripts with a loop of their own."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from baselines.kit import Column, Count, Table, UsageError, checked

__all__ = ["Memory"]


class Memory:
    """The last `limit` transitions, as float32."""

    @checked
    def __init__(self, limit: Count, action_shape: Any, observation_shape: Any) -> None:
        self.limit = limit
        observation, action, number = (Column(tuple(shape) or (1,)) for shape in (observation_shape, action_shape, ()))
        self._table = Table(
            self.limit,
            {"obs0": observation, "actions": action, "rewards": number, "obs1": observation, "terminals1": number},
        )

    @property
    def nb_entries(self) -> int:
        return len(self._table)

    def append(
        self,
        obs0: ArrayLike,
        action: ArrayLike,
        reward: ArrayLike,
        obs1: ArrayLike,
        terminal1: ArrayLike,
        training: bool = True,
    ) -> None:
        """Store one transition, unless `training` is false."""
        if not training:
            return
        row = {}
        for (name, column), value in zip(
            self._table.columns.items(), (obs0, action, reward, obs1, terminal1), strict=True
        ):
            row[name] = np.asarray(value, np.float32)
            if row[name].size != column[0].size:
                raise UsageError(
                    f"This memory's {name} have the shape {column.shape[1:]}, not {row[name].shape}. Append one "
                    "transition at a time."
                )
            row[name] = row[name].reshape(column.shape[1:])
        self._table.add(1, row)

    def sample(self, batch_size: int) -> dict[str, np.ndarray]:
        """Uniform draws with replacement, from NumPy's global generator. Each array has at least two axes."""
        if not self.nb_entries:
            raise UsageError("The memory is empty. Append a transition before sampling.")
        slots = np.random.randint(self.nb_entries, size=batch_size)
        return {name: column[slots] for name, column in self._table.columns.items()}
