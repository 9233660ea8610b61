"""A batch of observations in memory that a parent shares with its workers."""

import math
import mmap
import os
import tempfile
from typing import IO, Any

import numpy as np
from gymnasium import Space

from baselines._envs.spaces import ARRAY_SPACES, leaves, map_leaves

_ALIGNMENT = 64


def can_share(space: Space) -> bool:
    return os.name == "posix" and all(isinstance(leaf, ARRAY_SPACES) for (leaf,) in leaves(space))


def allocate(space: Space, num_envs: int) -> IO[bytes]:
    """A file for a `SharedBatch`. It has no name, so it is gone with its last user, however that one ends."""
    in_memory = hasattr(os, "memfd_create")
    file = open(os.memfd_create("observations"), "r+b") if in_memory else tempfile.TemporaryFile()  # noqa: SIM115
    file.truncate(sum(_size(leaf, num_envs) for (leaf,) in leaves(space)) or 1)
    return file


class SharedBatch:
    """The `rows` of a batch that lies in the file `descriptor`."""

    def __init__(self, descriptor: int, space: Space, num_envs: int, rows: slice = slice(None)) -> None:
        memory, offset = mmap.mmap(descriptor, 0), 0

        def place(leaf: Any) -> np.ndarray:
            nonlocal offset
            array: np.ndarray = np.ndarray((num_envs, *leaf.shape), leaf.dtype, memory, offset)
            offset += _size(leaf, num_envs)
            return array[rows]

        self._space = space
        self._arrays = map_leaves(place, space)

    def write(self, batch: Any) -> bool:
        """False if the observations don't have the shapes that their space declares."""
        for _, array, values in leaves(self._space, self._arrays, batch):
            if array.shape != values.shape:
                return False
            array[...] = values
        return True

    def read(self) -> Any:
        return map_leaves(lambda _, array: array.copy(), self._space, self._arrays)


def _size(leaf: Any, num_envs: int) -> int:
    return math.ceil(num_envs * math.prod(leaf.shape) * leaf.dtype.itemsize / _ALIGNMENT) * _ALIGNMENT
