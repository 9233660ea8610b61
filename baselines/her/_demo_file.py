"""Reading HER's demonstration files: an .npz of `obs`, `acs` and `info`, each with an entry for each episode."""

import math
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from baselines._arguments import PathLike
from baselines._errors import UsageError
from baselines._storage.safe_pickle import SafeUnpickler


def read_arrays(path: PathLike, names: tuple[str, ...]) -> dict[str, Any]:
    """Those of `names` that an .npz file has. Arrays of objects may only hold arrays and plain containers."""
    file = Path(path).expanduser()
    try:
        with zipfile.ZipFile(file) as archive:
            found = {}
            for name in names:
                if f"{name}.npy" in archive.namelist():
                    with archive.open(f"{name}.npy") as member:
                        found[name] = _read_member(member, f"{name} in {file}")
            return found
    except UsageError:
        raise
    except OSError as error:
        raise UsageError(f"Can't read {file} ({error.strerror or error}). Check the path.") from error
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, NotImplementedError, RuntimeError) as error:
        raise UsageError(f"{file} is cut short, damaged or not an .npz file ({error}). Use another copy.") from error


def _read_member(member: IO[bytes], source: str) -> Any:
    read_header = npy.read_array_header_1_0 if npy.read_magic(member) == (1, 0) else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(member)
    if dtype.hasobject:
        return SafeUnpickler(member, source).load()
    data = np.frombuffer(member.read(), dtype, math.prod(shape))
    return data.reshape(shape, order="F" if is_fortran else "C")
