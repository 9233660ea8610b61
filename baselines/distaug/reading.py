"""Finding the images in arrays, NumPy's files and demonstrations. No pickle of a plain file is ever opened."""

import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from baselines import kit

_SMALLEST_SIDE, _SMALLEST_UNIT_SIDE = 4, 8
_USUAL_CHANNELS = (1, 3, 4)
_DAMAGE = (ValueError, EOFError, OverflowError, MemoryError, RuntimeError, zipfile.BadZipFile, zlib.error)
_SAVE_PLAINLY = "Save one array of numbers, with np.save(file, np.stack(images))."


class Source(NamedTuple):
    name: str
    images: np.ndarray
    """[images, height, width, channels], with the values as they were stored."""
    gap: int = 0
    """How many images after one may still hold a part of it, as a stack of frames does."""


class InMemory:
    """Keeps arrays out of a run's metadata.json, which has `source` in their place."""

    source = "<arrays>"

    def __init__(self, data: Any) -> None:
        self.data = data


def is_on_disk(data: Any) -> bool:
    return all(isinstance(x, str | os.PathLike) for x in (data if isinstance(data, list | tuple) else [data]))


def read_sources(data: Any, key: str | None = None) -> list[Source]:
    """One for each dataset in `data`. `key` names the array or the part of the observations to take."""
    data = data.data if isinstance(data, InMemory) else data
    if not isinstance(data, list | tuple):
        return [_read(data, key)]
    if not data:
        raise kit.UsageError("data is an empty list. Give images, or a file of them.")
    if not all(map(_is_one_image, data)):
        return [_read(part, key) for part in data]
    if len({np.shape(image) for image in data}) > 1:
        raise kit.UsageError("The images in data have different shapes. Give all the same size and channels.")
    return [_read(np.stack(data), key)]


def _is_one_image(thing: Any) -> bool:
    try:
        shape: tuple[int, ...] = () if isinstance(thing, kit.Demonstrations) else np.shape(thing)
    except ValueError:  # a list of images of several sizes
        return False
    return len(shape) == 2 or (len(shape) == 3 and (shape[0] in _USUAL_CHANNELS or shape[2] in _USUAL_CHANNELS))


def _read(data: Any, key: str | None) -> Source:
    name = "data"
    if isinstance(data, str | os.PathLike):
        name, data = os.fspath(data), _open(Path(data).expanduser())
    is_recorded = isinstance(data, kit.Demonstrations)
    arrays = dict(_named(data.observations if is_recorded else data))
    found = {part: x for part, array in arrays.items() if (x := _as_images(array, is_recorded)) is not None}
    if not found:
        shapes = ", ".join(f"{part} {x.dtype} {x.shape}".strip() for part, x in list(arrays.items())[:10])
        if is_recorded:
            raise kit.UsageError(
                f"{name} holds no images: its observations are {shapes}. Record an env whose observations are images."
            )
        raise kit.UsageError(
            f"{name} holds no images, only {shapes or 'nothing'}. Give numbers of the shape (images, height, width), "
            "with or without an axis of channels."
        )
    images = found[_chosen(list(found), key, name)]
    stacked = max(images.shape[-1], *(x.shape[1] for x in arrays.values() if x.ndim == 5), 0)
    return Source(name, images, stacked if is_recorded else 0)


def _chosen(parts: list[str], key: str | None, name: str) -> str:
    if key is None:
        likely = parts if len(parts) == 1 else [part for part in parts if "train" in part]
        if len(likely) != 1:
            raise kit.UsageError(f"{name} has images under {', '.join(parts)}. Set image_key to one of those.")
        return likely[0]
    if parts == [""]:
        raise kit.UsageError(f"{name} is one array, with no part {key!r}. Leave out image_key.")
    if key not in parts:
        raise kit.UsageError(f"{name} has no images under {key!r}. Set image_key to one of {', '.join(parts)}.")
    return key


def _named(tree: Any, name: str = "") -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(tree, Mapping):
        for key, part in tree.items():
            yield from _named(part, f"{name}/{key}".lstrip("/"))
        return
    try:
        yield name, np.asarray(tree)
    except ValueError:
        raise kit.UsageError("The images in data have different shapes. Give all the same size and channels.") from None


def _as_images(array: np.ndarray, is_recorded: bool) -> np.ndarray | None:
    """With one axis of images and the channels last, or None for what is something else."""
    if array.dtype.kind not in "biuf" or not 3 <= array.ndim <= 5 or not array.size:
        return None
    if array.ndim == 5:  # a stack of colour frames, or else episodes
        array = array[:, -1] if is_recorded else array.reshape(-1, *array.shape[2:])
    if array.ndim == 3:
        is_measured = is_recorded and array.dtype.kind == "f"  # such as a stack of state vectors
        if is_measured and (min(array.shape[1:]) < _SMALLEST_UNIT_SIDE or array.min() < 0):
            return None
        array = array[..., None]
    elif array.shape[1] < min(array.shape[2:]) and array.shape[3] != 3:
        array = np.moveaxis(array, 1, -1)
    return array if min(array.shape[1:3]) >= _SMALLEST_SIDE else None


def _open(file: Path) -> Any:
    """An array, a dict of arrays, or demonstrations."""
    if not os.path.isfile(file):
        return kit.read_demonstrations(file)
    try:
        with open(file, "rb") as opened:
            start = opened.read(len(np.lib.format.MAGIC_PREFIX))
        if start == np.lib.format.MAGIC_PREFIX:
            return np.load(file, mmap_mode="r", allow_pickle=False)
        if not start.startswith(b"PK"):
            raise kit.UsageError(f"{file} is neither an .npy nor an .npz file. {_SAVE_PLAINLY}")
        return _open_archive(file)
    except kit.UsageError:
        raise
    except OSError as error:
        raise kit.UsageError(f"Can't read {file} ({error.strerror or error}). Check the path.") from error
    except _DAMAGE as error:
        if "objects" in str(error).lower():
            raise _pickled(file) from None
        raise kit.UsageError(f"{file} is cut short or damaged ({error}). Use another copy.") from error


def _open_archive(file: Path) -> Any:
    with zipfile.ZipFile(file) as archive:
        members = {x.filename.removesuffix(".npy"): x for x in archive.infolist() if x.filename.endswith(".npy")}
        tops = {name.partition("/")[0] for name in members}
        if tops & {"obs", "observations"} and tops & {"acs", "actions"} and not tops & {"images", "pixels", "frames"}:
            return kit.read_demonstrations(file)
        kit.check_memory(sum(x.file_size for x in members.values()), f"The arrays in {file}", "Use fewer images.")
        arrays = {}
        for name, member in members.items():
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # others unpack without bound
                raise ValueError("NumPy doesn't compress that way")
            with archive.open(member) as stream:
                try:
                    arrays[name] = np.lib.format.read_array(stream, allow_pickle=False)
                except ValueError as error:
                    if "allow_pickle" not in str(error):  # pickled labels or notes beside the images do no harm
                        raise
    if len(arrays) < len(members) and all(array.ndim < 3 for array in arrays.values()):
        raise _pickled(file)
    if not members:
        raise kit.UsageError(f"{file} is an archive with no NumPy arrays. {_SAVE_PLAINLY}")
    return arrays


def _pickled(file: Path) -> Exception:
    return kit.UsageError(f"{file} holds pickled objects, which could run code and are never opened. {_SAVE_PLAINLY}")
