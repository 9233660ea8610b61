"""The arrays of an .npz file, read without running anything that it names."""

import collections
import itertools
import math
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from baselines._errors import UsageError
from baselines._mpi.launcher import local_size
from baselines._replay.room import machine_memory
from baselines._storage.safe_pickle import SafeUnpickler

_DAMAGE = (zipfile.BadZipFile, zlib.error, ValueError, EOFError, NotImplementedError, RuntimeError, OverflowError)


def read_arrays(file: Path, names: tuple[str, ...]) -> tuple[dict[str, Any], list[str]]:
    """The arrays with these names or under them (name/part), and the names of all.

    Arrays of objects may only hold arrays and plain containers.
    """
    try:
        with zipfile.ZipFile(file) as archive:
            members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
            wanted = {name: member for name, member in members.items() if name.partition("/")[0] in names}
            stored = sum(member.file_size for member in wanted.values())
            check_fits_in_memory(stored, str(file))
            arrays = {}
            for name, member in wanted.items():
                with archive.open(member) as stream:
                    arrays[name] = _read_member(stream, f"{name} in {file}")
                _check_size(arrays[name], stored, f"{name} in {file}")
            return arrays, list(members)
    except UsageError:
        raise
    except OSError as error:
        raise UsageError(f"Can't read {file} ({error.strerror or error}). Check the path.") from error
    except _DAMAGE as error:
        raise UsageError(f"{file} is cut short, damaged or not an .npz file ({error}). Use another copy.") from error


def check_fits_in_memory(size: int, source: str) -> None:
    memory, ranks = machine_memory(), local_size()
    if memory is not None and size * ranks > memory:
        each = f" on each of {ranks} ranks" if ranks > 1 else ""
        raise UsageError(
            f"{source} would unpack to {size / 1e9:,.1f} GB{each}, and this machine has {memory / 1e9:,.1f} GB. "
            "Use a file with fewer episodes."
        )


def _read_member(member: IO[bytes], source: str) -> Any:
    read_header = npy.read_array_header_1_0 if npy.read_magic(member) == (1, 0) else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(member)
    if dtype.hasobject:
        return SafeUnpickler(member, source).load()
    data = np.frombuffer(member.read(), dtype, math.prod(shape))
    return data.reshape(shape, order="F" if is_fortran else "C")


def _check_size(value: Any, stored: int, source: str) -> None:
    """A part of an observation may be empty, but each real step takes at least one of the `stored` bytes."""
    size, empty_rows = _unshared_size(value, {})
    check_fits_in_memory(size, source)
    if empty_rows > stored:
        raise UsageError(f"{source} has {empty_rows:,} rows that hold nothing. Store the env's own values.")


def _unshared_size(value: Any, known: dict[int, tuple[int, int]]) -> tuple[int, int]:
    """Its bytes as arrays, and its rows of no bytes. A small pickle can name one list millions of times."""
    if isinstance(value, np.ndarray) and not value.nbytes:
        return 0, math.prod(itertools.takewhile(bool, value.shape))
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return value.nbytes, 0
    if not isinstance(value, np.ndarray | list | tuple | dict | collections.deque):
        return 8, 0
    if id(value) not in known:
        size, empty_rows = 8, 0
        for part in _parts_of(value):
            more, more_rows = _unshared_size(part, known)
            size, empty_rows = size + more, empty_rows + more_rows
        known[id(value)] = size, empty_rows
    return known[id(value)]


def _parts_of(container: Any) -> Iterable[Any]:
    if isinstance(container, dict):
        return container.values()
    return container.flat if isinstance(container, np.ndarray) else container
