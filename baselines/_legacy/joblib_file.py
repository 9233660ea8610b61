"""The named arrays in a joblib file. That is a pickle, with each array's bytes between its instructions."""

import bz2
import functools
import io
import lzma
import math
import os
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, ClassVar, NoReturn

import numpy as np

from baselines._arguments import PathLike
from baselines._errors import UsageError
from baselines._storage.safe_pickle import SafeUnpickler

# Weights hardly compress. The floor is for small files, and for optimiser slots that are still all zeros.
_LARGEST_RATIO = 100
_ALWAYS_UNPACKED = 2**26
_LZMA = functools.partial(lzma.LZMADecompressor, memlimit=2**27)
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"\x78\x01": zlib.decompressobj,
    b"\x78\x5e": zlib.decompressobj,
    b"\x78\x9c": zlib.decompressobj,
    b"\x78\xda": zlib.decompressobj,
    b"\x1f\x8b": functools.partial(zlib.decompressobj, 16 + zlib.MAX_WBITS),
    b"BZh": bz2.BZ2Decompressor,
    b"\xfd7zXZ": _LZMA,
    b"\x5d\x00\x00": _LZMA,
}
_OTHER_COMPRESSIONS = (b"\x04\x22\x4d\x18", b"ZF0x")  # LZ4, and that of joblib before 0.10
_PICKLES = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_CHECKPOINT_ENDING = re.compile(r"\.(index|meta|data-\d+-of-\d+)$")
_UNPACK = "Store it uncompressed: joblib.dump(joblib.load(path), new_path), if you trust the file."


class _ArrayToCome:
    """Stands for joblib's array wrapper until its bytes are read."""


class _JoblibUnpickler(SafeUnpickler):
    admitted: ClassVar[dict[str, Any]] = {
        **SafeUnpickler.admitted,
        "joblib.numpy_pickle.NumpyArrayWrapper": _ArrayToCome,
    }

    def __init__(self, file: IO[bytes], source: Path, size: int) -> None:
        super().__init__(file, source, (0, size))  # weights take few instructions, however large the file
        self._file = file

    def set_state(self, target: Any, state: Any) -> Any:
        if not isinstance(target, _ArrayToCome):
            return super().set_state(target, state)
        shape, dtype = state["shape"], state["dtype"]
        if not isinstance(dtype, np.dtype) or dtype.kind not in "biuf":
            self._refuse("an array of something other than numbers")
        if not all(type(size) is int and size >= 0 for size in shape):
            raise ValueError("an array has an impossible shape")
        if state.get("numpy_array_alignment_bytes") is not None:  # since joblib 1.2
            self._file.read(self._file.read(1)[0])
        data = self._file.read(math.prod(shape) * dtype.itemsize)
        return np.frombuffer(data, dtype).reshape(shape, order=state["order"])

    def _refuse(self, what: str) -> NoReturn:
        raise UsageError(
            f"{self._source} is a pickle that holds {what!r}. It was not loaded, because that could run code. "
            "OpenAI Baselines put TensorFlow 1 code into such files. Save the weights alone there, and load that file: "
            "deepq.load_act(path).save(new_path) for a file of save_act, or pickle.load(file).save(new_path) for a "
            "policy of her. make_model.pkl has no weights: use a checkpoint file beside it."
        )


def is_joblib_file(path: PathLike) -> bool:
    """Whether it starts as a pickle does, compressed or not."""
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            start = file.read(9)
    except OSError:
        return False  # the reader of our own files explains it
    is_safetensors = start[4:] == b"\0\0\0\0{"  # after a length, which can look like anything
    return not is_safetensors and start.startswith((*_PICKLES, *_DECOMPRESSORS, *_OTHER_COMPRESSIONS))


def refuse_tensorflow_checkpoint(path: Path) -> None:
    """`path` may be its prefix, one of its files or its folder."""
    if os.path.isdir(path):
        is_checkpoint = os.path.isfile(path / "checkpoint") and not any(path.glob("*.safetensors"))
    else:
        prefix = _CHECKPOINT_ENDING.sub("", str(path))
        is_checkpoint = os.path.isfile(f"{prefix}.index") and not os.path.isfile(prefix)
    if is_checkpoint:
        raise UsageError(
            f"{path} is a TensorFlow 1 checkpoint, which can't be read. In OpenAI Baselines, build the model, call "
            "tf_util.load_state(path) and then tf_util.save_variables(new_path), and load that file. This works for "
            "a2c, acer, acktr, deepq, her and ppo2. Models of the other algorithms have to be trained again."
        )


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Each variable's value, under its name without the ending `:0`."""
    data = _unpacked(path.read_bytes(), path)
    content = _JoblibUnpickler(io.BytesIO(data), path, len(data)).load()
    if isinstance(content, list):
        raise UsageError(
            f"{path} is a list without names, as early versions of OpenAI Baselines saved. In its version 0.1.6, call "
            "learn(..., total_timesteps=0, load_path=path).save(new_path), and load that file."
        )
    if not (isinstance(content, dict) and all(_is_variable(*item) for item in content.items())):
        raise UsageError(f"{path} is a pickle, but not of named weights. Use a file that model.save wrote.")
    if sum(value.nbytes for value in content.values()) > len(data):
        raise UsageError(f"{path} repeats its arrays, which no saved model does. Use a file that model.save wrote.")
    if any(max(value.shape, default=0) > len(data) for value in content.values()):
        raise UsageError(f"{path} has an empty array of a huge shape. Use a file that model.save wrote.")
    return {name.removesuffix(":0"): np.asarray(value) for name, value in content.items()}


def _is_variable(name: Any, value: Any) -> bool:
    return isinstance(name, str) and isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf"


def _unpacked(data: bytes, path: Path) -> bytes:
    if data.startswith(_OTHER_COMPRESSIONS):
        raise UsageError(f"{path} is compressed in a way that can't be read. {_UNPACK}")
    decompressor = next((make() for start, make in _DECOMPRESSORS.items() if data.startswith(start)), None)
    if decompressor is None:
        return data
    limit = max(_ALWAYS_UNPACKED, _LARGEST_RATIO * len(data))
    try:
        unpacked: bytes = decompressor.decompress(data, limit + 1)
    except (zlib.error, lzma.LZMAError, OSError) as error:
        raise UsageError(f"{path} is damaged ({error}). Use another copy.") from error
    if len(unpacked) > limit:
        raise UsageError(f"{path} unpacks to over {limit // 2**20} MB, far more than weights of its size do. {_UNPACK}")
    if not decompressor.eof:
        raise UsageError(f"{path} is cut short. Use another copy.")
    return unpacked
