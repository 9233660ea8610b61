"""A ring of rows on preallocated arrays."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from baselines._storage.state_file import State


class Column(NamedTuple):
    shape: tuple[int, ...] = ()
    dtype: Any = np.float32

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


class Table:
    """Once it is full, each new row takes the slot of the oldest. The system provides memory as rows arrive."""

    def __init__(self, capacity: int, columns: Mapping[str, Column]) -> None:
        self.capacity = capacity
        self.columns = {name: np.zeros((capacity, *column.shape), column.dtype) for name, column in columns.items()}
        self.added = 0
        """Rows ever added. Row number n is in slot n % capacity."""

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name]

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self.columns.values())

    def add(self, count: int, rows: Mapping[str, Any]) -> None:
        """`count` rows, at most `capacity`, with an entry for each column."""
        first = self.added % self.capacity
        slots: Any = slice(first, first + count)
        if slots.stop > self.capacity:
            slots = np.arange(first, first + count) % self.capacity
        for name, column in self.columns.items():
            column[slots] = rows[name]
        self.added += count

    def newest_slots(self, count: int) -> np.ndarray:
        return np.arange(self.added - count, self.added) % self.capacity

    def count_among_newest(self, name: str, rows: int) -> int:
        """How many of so many rows are true in a column."""
        end = self.added % self.capacity
        start = end - min(rows, len(self))
        parts = [self[name][start:end]] if start >= 0 else [self[name][start:], self[name][:end]]
        return sum(map(np.count_nonzero, parts))

    def rows_after(self, slots: np.ndarray) -> np.ndarray:
        """How many rows are newer than the one in each slot."""
        return (self.added - 1 - slots) % self.capacity

    def get_state(self) -> State:
        """Views, not copies, so that saving takes no further memory. They hold until the next row is added."""
        return {"added": self.added, "columns": {name: column[: len(self)] for name, column in self.columns.items()}}

    def set_state(self, state: State) -> None:
        """Full arrays are taken over rather than copied, so the state mustn't be used again."""
        self.added = state["added"]
        for name, rows in state["columns"].items():
            if len(rows) == self.capacity and rows.flags.writeable:
                self.columns[name] = rows
            else:
                self.columns[name][: len(rows)] = rows
