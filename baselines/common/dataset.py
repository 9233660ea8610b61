"""Minibatches from arrays with a row for each sample. Shuffling draws on NumPy's global generator."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from baselines._arguments import Count, conform
from baselines._errors import UsageError

__all__ = ["Dataset", "iterbatches"]


class Dataset:
    """Named arrays, shuffled together before each pass. The caller's dict and arrays are left alone.

    With `shuffle=False` only a call of `shuffle()` changes the order; with `deterministic=True` nothing does.
    """

    def __init__(self, data_map: Mapping[Any, ArrayLike], deterministic: bool = False, shuffle: bool = True) -> None:
        self.data_map = {key: np.asarray(array) for key, array in data_map.items()}
        self.deterministic = deterministic
        self.enable_shuffle = shuffle
        self.n = _common_length(self.data_map)
        self._start_pass()

    def shuffle(self) -> None:
        """Start a pass in a new order."""
        self._position = 0
        if not self.deterministic:
            order = np.random.permutation(self.n)
            self.data_map = {key: array[order] for key, array in self.data_map.items()}

    def next_batch(self, batch_size: int) -> dict[Any, np.ndarray]:
        """The next rows. A pass's last batch may be short, and a new pass follows it."""
        batch_size = conform("batch_size", batch_size, Count)
        if self._position >= self.n:
            self._start_pass()
        start = self._position
        self._position += batch_size
        return {key: array[start : self._position] for key, array in self.data_map.items()}

    def iterate_once(self, batch_size: int) -> Iterator[dict[Any, np.ndarray]]:
        """One pass in full batches. The rows that remain are dropped."""
        batch_size = conform("batch_size", batch_size, Count)
        self._start_pass()
        for _ in range(self.n // batch_size):
            yield self.next_batch(batch_size)
        self._position = 0

    def subset(self, num_elements: int, deterministic: bool = True) -> "Dataset":
        """The first rows, in their present order."""
        return Dataset({key: array[:num_elements] for key, array in self.data_map.items()}, deterministic)

    def _start_pass(self) -> None:
        self._position = 0
        if self.enable_shuffle:
            self.shuffle()


def iterbatches(
    arrays: Iterable[ArrayLike],
    *,
    num_batches: int | None = None,
    batch_size: int | None = None,
    shuffle: bool = True,
    include_final_partial_batch: bool = True,
) -> Iterator[tuple[np.ndarray, ...]]:
    """One pass over `arrays`, as tuples of their rows. Give either `num_batches` or `batch_size`.

    Without `include_final_partial_batch`, the rows that would make the batches unequal are dropped.
    """
    if (num_batches is None) == (batch_size is None):
        raise UsageError("Give iterbatches either num_batches or batch_size, and not both.")
    columns = [np.asarray(array) for array in arrays]
    length = _common_length(dict(enumerate(columns)))
    name, given = ("num_batches", num_batches) if batch_size is None else ("batch_size", batch_size)
    divisor = conform(name, given, Count)
    order = np.random.permutation(length) if shuffle else np.arange(length)
    if not include_final_partial_batch:
        order = order[: length - length % divisor]
    batches = np.array_split(order, divisor if batch_size is None else range(divisor, len(order), divisor))
    return (tuple(column[rows] for column in columns) for rows in batches if len(rows))


def _common_length(arrays: Mapping[Any, np.ndarray]) -> int:
    lengths = {array.shape[:1] for array in arrays.values()}
    if len(lengths) != 1 or () in lengths:
        shapes = {key: array.shape for key, array in arrays.items()}
        raise UsageError(f"The arrays have shapes {shapes}. Give one or more arrays with the same number of rows.")
    return int(lengths.pop()[0])
