"""A replay of whole episodes of one length."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from baselines.kit import Column, Table, UsageError, check_room_for_replay

__all__ = ["ReplayBuffer"]


class ReplayBuffer:
    """Once it is full, each new episode takes the place of the oldest.

    Args:
        buffer_shapes: For each name, the shape of one episode: (T, dimension), or (T + 1, dimension) for o and ag.
        size_in_transitions: The capacity, which is rounded down to whole episodes.
        T: Transitions in an episode.
        sample_transitions: A function from `make_sample_her_transitions`.
    """

    def __init__(
        self,
        buffer_shapes: Mapping[str, Sequence[int]],
        size_in_transitions: int,
        T: int,
        sample_transitions: Callable[[dict[str, np.ndarray], int], dict[str, np.ndarray]],
    ) -> None:
        self.buffer_shapes, self.T, self.sample_transitions = buffer_shapes, T, sample_transitions
        self.size = int(size_in_transitions) // T
        if self.size < 1:
            raise UsageError(f"size_in_transitions is {size_in_transitions}, less than one episode. Give at least {T}.")
        columns = {name: Column(tuple(shape), np.float64) for name, shape in buffer_shapes.items()}
        check_room_for_replay(self.size * T, sum(column.row_bytes for column in columns.values()) // T)
        self._table = Table(self.size, columns)
        self._episodes_stored = 0

    @property
    def buffers(self) -> dict[str, np.ndarray]:
        return self._table.columns

    @property
    def full(self) -> bool:
        return len(self._table) == self.size

    def store_episode(self, episode_batch: Mapping[str, np.ndarray]) -> None:
        """For each name, an array of episode, time and dimension."""
        count = len(next(iter(episode_batch.values()), ()))
        for name, shape in self.buffer_shapes.items():
            found = np.shape(episode_batch[name]) if name in episode_batch else "absent"
            if found != (count, *shape):
                raise UsageError(f"The episodes' {name} is {found}. Give an array of shape {(count, *shape)}.")
        self._table.add(min(count, self.size), {name: episode_batch[name][-self.size :] for name in self.buffers})
        self._episodes_stored += count

    def sample(self, batch_size: int) -> dict[str, np.ndarray]:
        if not len(self._table):
            raise UsageError("The replay is empty. Call store_episode before sample.")
        episodes = {name: column[: len(self._table)] for name, column in self.buffers.items()}
        return self.sample_transitions(
            episodes | {f"{name}_2": episodes[name][:, 1:] for name in ("o", "ag")}, batch_size
        )

    def get_current_episode_size(self) -> int:
        return len(self._table)

    def get_current_size(self) -> int:
        return len(self._table) * self.T

    def get_transitions_stored(self) -> int:
        """All that were ever stored."""
        return self._episodes_stored * self.T

    def clear_buffer(self) -> None:
        self._table.added = 0
