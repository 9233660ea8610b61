"""The arrays of an .npz file, read without running anything that it names."""

import collections
import io
import itertools
import math
import os
import zipfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from baselines._demos.sizes import ADVICE, Declared
from baselines._errors import UsageError
from baselines._memory import check_memory
from baselines._storage.safe_pickle import PICKLE_COPIES, SafeUnpickler

_SPARE_BYTES, _LARGEST_GROWTH = 2**28, 8  # a pickle has a byte for each small number
_LONGEST_HEADER = 2**14
_DAMAGE = (zipfile.BadZipFile, zlib.error, ValueError, EOFError, NotImplementedError, RuntimeError, OverflowError)


class _Header(NamedTuple):
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype
    length: int


def read_arrays(
    file: Path, names: tuple[str, ...], declared: Callable[[dict[str, np.ndarray]], Declared]
) -> tuple[dict[str, Any], list[str]]:
    """The arrays with these names or under them (name/part), and the names of all.

    Nothing is unpacked unless `declared`, given stand-ins with the arrays' shapes and dtypes, finds that they fit.
    Arrays of objects may only hold arrays and plain containers.
    """
    try:
        with zipfile.ZipFile(file) as archive:
            members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
            wanted = {name: member for name, member in members.items() if name.partition("/")[0] in names}
            stored = sum(member.file_size for member in wanted.values())
            check_memory(stored, f"Unpacking {file}", ADVICE)
            headers = {name: _read_header(archive, member) for name, member in wanted.items()}
            sizes = declared({name: _stand_in(header) for name, header in headers.items()})
            pickled = sum(wanted[name].file_size for name, header in headers.items() if header.dtype.hasobject)
            sizes._replace(array_bytes=sizes.array_bytes + PICKLE_COPIES * pickled).check(str(file))
            arrays = {}
            for name, member in wanted.items():
                arrays[name] = _read_member(archive, member, headers[name], f"{name} in {file}")
                _check_size(arrays[name], stored, f"{name} in {file}")
            return arrays, list(members)
    except UsageError:
        raise
    except OSError as error:
        raise UsageError(f"Can't read {file} ({error.strerror or error}). Check the path.") from error
    except _DAMAGE as error:
        raise UsageError(f"{file} is cut short, damaged or not an .npz file ({error}). Use another copy.") from error


def _read_header(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> _Header:
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # the others unpack without bound
        raise ValueError("NumPy doesn't compress that way")
    with archive.open(member) as stream:
        start = io.BytesIO(stream.read(_LONGEST_HEADER))
    read = npy.read_array_header_1_0 if npy.read_magic(start) == (1, 0) else npy.read_array_header_2_0
    header = _Header(*read(start), start.tell())
    if not header.dtype.hasobject and math.prod(header.shape) * header.dtype.itemsize > member.file_size:
        raise ValueError(f"{member.filename} is too short for the shape {header.shape}")
    return header


def _stand_in(header: _Header) -> np.ndarray:
    """It takes no memory. Anything but numbers stands in as bytes, or as None."""
    if header.dtype.kind in "biuf" or header.dtype.hasobject:
        return np.broadcast_to(np.empty((), object if header.dtype.hasobject else header.dtype), header.shape)
    return np.broadcast_to(np.uint8(0), (*header.shape, header.dtype.itemsize))


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, header: _Header, source: str) -> Any:
    with archive.open(member) as stream:
        if not header.dtype.hasobject:
            return npy.read_array(stream, allow_pickle=False)  # in pieces, so that the bytes are held once
        stream.read(header.length)
        disk_bytes = min(member.compress_size, os.path.getsize(str(archive.filename)))
        return SafeUnpickler(stream, source, (disk_bytes, member.file_size)).load()


def _check_size(value: Any, stored: int, source: str) -> None:
    """A part of an observation may be empty, but each real step takes at least one of the `stored` bytes."""
    size, empty_rows = _unshared_size(value, {})
    check_memory(size, f"Unpacking {source}", ADVICE)
    if size > _SPARE_BYTES + _LARGEST_GROWTH * stored:
        raise UsageError(f"{source} would unpack to {size / 1e9:,.1f} GB by repeating its parts. Store arrays instead.")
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
