"""Small general helpers."""

import argparse
import pickle
import random
import sys
import zipfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from baselines._arguments import PathLike
from baselines._errors import UsageError, suggest
from baselines._mpi.launcher import launcher_rank
from baselines._storage.atomic import check_writable_file, replacing
from baselines._storage.safe_pickle import SafeUnpickler

__all__ = [
    "EzPickle",
    "RunningAvg",
    "boolean_flag",
    "get_wrapper_by_name",
    "pickle_load",
    "pretty_eta",
    "relatively_safe_pickle_dump",
    "set_global_seeds",
    "zipsame",
]

_ZIP_MEMBER = "data"


def set_global_seeds(i: int | None) -> None:
    """Seed `random`, NumPy and, if it is imported, TensorFlow with `i + 1000 * rank`. None does nothing."""
    if i is None:
        return
    seed = (int(i) + 1000 * launcher_rank()) % 2**32
    if keras := sys.modules.get("keras"):
        keras.utils.set_random_seed(seed)
    elif tensorflow := sys.modules.get("tensorflow"):
        tensorflow.random.set_seed(seed)
    random.seed(seed)
    np.random.seed(seed)


def zipsame(*seqs: Collection[Any]) -> Iterator[tuple[Any, ...]]:
    """`zip` that refuses sequences of different lengths before it yields anything."""
    lengths = [len(seq) for seq in seqs]
    if len(set(lengths)) > 1:
        raise UsageError(f"The sequences have lengths {lengths}. Give sequences of one length.")
    return zip(*seqs, strict=True)


class EzPickle:
    """Pickles an object as the arguments of its constructor, which passes them on to `EzPickle.__init__`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._ezpickle_args = args
        self._ezpickle_kwargs = kwargs

    def __getstate__(self) -> dict[str, Any]:
        return {"_ezpickle_args": self._ezpickle_args, "_ezpickle_kwargs": self._ezpickle_kwargs}

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, *state["_ezpickle_args"], **state["_ezpickle_kwargs"])


def pretty_eta(seconds_left: float) -> str:
    """A duration in its largest unit and the next, such as "2 hours and 37 minutes"."""
    hours, minutes = divmod(max(int(seconds_left // 60), 0), 60)
    days, hours = divmod(hours, 24)
    parts = {"day": days, "hour": hours} if days else {"hour": hours, "minute": minutes}
    words = [f"{count} {unit}{'s' if count > 1 else ''}" for unit, count in parts.items() if count]
    return " and ".join(words) or "less than a minute"


class RunningAvg:
    """An exponential average that keeps the share `gamma` of its old value. Read it with `float()`."""

    def __init__(self, gamma: float, init_value: float | None = None) -> None:
        self._gamma = gamma
        self._value = init_value

    def update(self, new_val: float) -> None:
        self._value = new_val if self._value is None else self._gamma * self._value + (1 - self._gamma) * new_val

    def __float__(self) -> float:
        if self._value is None:
            raise UsageError("This RunningAvg has no value yet. Call update first, or give it an init_value.")
        return float(self._value)


def boolean_flag(parser: argparse.ArgumentParser, name: str, default: bool = False, help: str | None = None) -> None:
    """Add `--name` and `--no-name`."""
    parser.add_argument(f"--{name}", action=argparse.BooleanOptionalAction, default=default, help=help)


def get_wrapper_by_name(env: Any, classname: str) -> Any:
    """The outermost layer of a wrapped env or vector env whose class has this name."""
    layers: list[Any] = []
    while env is not None and all(env is not layer for layer in layers):
        if type(env).__name__ == classname:
            return env
        layers.append(env)
        own = getattr(env, "__dict__", {})  # wrappers forward other look-ups, which would skip layers
        env = own.get("venv", own.get("env"))
    names = [type(layer).__name__ for layer in layers]
    raise UsageError(f"The env has no wrapper named {classname}. {suggest(classname, names)}")


def relatively_safe_pickle_dump(obj: Any, path: PathLike, compression: bool = False) -> None:
    """Pickle `obj`, in a zip archive if `compression`. A failure leaves the old file as it was."""
    check_writable_file(path, "path")
    with replacing(path) as scratch, open(scratch, "wb") as file:
        if not compression:
            pickle.dump(obj, file)
            return
        with (
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive,
            archive.open(_ZIP_MEMBER, "w", force_zip64=True) as member,
        ):
            pickle.dump(obj, member)


def pickle_load(path: PathLike, compression: bool = False) -> Any:
    """Read a pickle of NumPy arrays, NumPy scalars and plain containers. Anything else is refused, and not run."""
    source = Path(path).expanduser()
    try:
        with open(source, "rb") as file:
            if not compression:
                if file.peek(2).startswith(b"PK"):
                    raise UsageError(f"{source} is a zip archive. Pass compression=True.")
                return SafeUnpickler(file, source).load()
            with zipfile.ZipFile(file) as archive, archive.open(_ZIP_MEMBER) as member:
                loaded = SafeUnpickler(member, source).load()
                member.read()  # the checksum is only compared at the member's end
                return loaded
    except OSError as error:
        raise UsageError(f"Can't read {source} ({error.strerror}). Check the path.") from error
    except (zipfile.BadZipFile, zlib.error, KeyError, RuntimeError) as error:
        raise UsageError(
            f"{source} is damaged or not a compressed pickle ({error}). Use another copy, or pass compression=False."
        ) from error
