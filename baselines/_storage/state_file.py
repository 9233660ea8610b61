"""Our one binary format: a tree of arrays and plain values, as safetensors with JSON metadata."""

import json
import os
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import safetensors
import safetensors.numpy

from baselines._arguments import PathLike
from baselines._errors import UsageError
from baselines._storage.atomic import replacing

State: TypeAlias = dict[str, Any]
"""Nested dicts (with text keys) and lists of arrays, numbers, text, booleans and None."""

_Route: TypeAlias = list[str | int]


class DamagedFileError(UsageError):
    """A file that is cut short or corrupt, as against one that is whole but unsuitable."""


@dataclass(frozen=True)
class StateFormat:
    kind: str
    version: int

    def write(self, path: PathLike, state: State) -> None:
        found: list[tuple[_Route, np.ndarray]] = []
        skeleton = _take_arrays(state, [], found)
        arrays: dict[str, np.ndarray] = {}
        routes = {}
        for route, array in found:
            name = "/".join(map(str, route))
            while name in arrays:
                name += "'"
            arrays[name], routes[name] = np.asarray(array, order="C"), route
        metadata = {
            "format": f"baselines.{self.kind}",
            "format_version": str(self.version),
            "state": json.dumps(skeleton),
            "arrays": json.dumps(routes),
        }
        metadata["crc32"] = _checksum(metadata, arrays)
        with replacing(path) as scratch:
            scratch.touch()
            mode = scratch.stat().st_mode
            try:
                safetensors.numpy.save_file(arrays, scratch, metadata)
            except safetensors.SafetensorError as error:
                code = re.search(r"os error (\d+)", str(error))
                message = f"Could not write {path}: {error}"
                raise OSError(int(code[1]), message) if code else OSError(message) from error
            _sort_metadata(scratch)
            scratch.chmod(mode)  # safetensors ignores the umask and hides its files from the group

    def read(self, path: PathLike) -> State:
        file = Path(path).expanduser()
        if not os.path.isfile(file):
            raise UsageError(f"There is no {self.kind} file at {file}. Check the path.")
        try:
            with safetensors.safe_open(file, framework="numpy") as opened:
                metadata = opened.metadata() or {}
                self._check_kind(file, metadata)
                names = opened.keys()
                arrays = {name: opened.get_tensor(name) for name in names}
            if metadata["crc32"] != _checksum(metadata, arrays):
                raise ValueError("its checksum is wrong")
            state: State = json.loads(metadata["state"])
            for name, (*parents, last) in json.loads(metadata["arrays"]).items():
                node: Any = state
                for key in parents:
                    node = node[key]
                node[last] = arrays[name]
        except UsageError:
            raise
        except OSError as error:
            raise UsageError(f"Can't read {file} ({error}). Check its permissions.") from error
        except (safetensors.SafetensorError, ValueError, LookupError, TypeError, RecursionError) as error:
            raise DamagedFileError(self._explain_failure(file, error)) from error
        return state

    def _check_kind(self, file: Path, metadata: dict[str, str]) -> None:
        if metadata.get("format") != f"baselines.{self.kind}":
            found = metadata.get("format", "tensors of another program")
            raise UsageError(f"{file} is not a baselines {self.kind}: it holds {found}. Check the path.")
        if int(metadata["format_version"]) > self.version:
            raise UsageError(
                f"{file} has {self.kind} format version {metadata['format_version']}, and this release reads "
                f"up to version {self.version}. Upgrade baselines."
            )

    def _explain_failure(self, file: Path, error: Exception) -> str:
        with open(file, "rb") as opened:
            start = opened.read(9)
        if start[8:] != b"{" and start.startswith((b"\x80", b"PK")):
            return (
                f"{file} is a pickle or a zip archive, not a baselines {self.kind}. It was not opened, because "
                "that could run code. Use a file that this package saved, or give an old model as load_path."
            )
        return f"{file} is cut short, damaged or not a baselines {self.kind} ({error}). Use another copy."


def _sort_metadata(path: Path) -> None:
    """So that equal states give equal bytes: safetensors writes these keys in random order. No tensor moves."""
    with open(path, "rb+") as file:
        length = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(length))
        header["__metadata__"] = dict(sorted(header["__metadata__"].items()))
        file.seek(8)
        file.write(json.dumps(header, ensure_ascii=False, separators=(",", ":")).encode().ljust(length))


def _take_arrays(node: Any, route: _Route, found: list[tuple[_Route, np.ndarray]]) -> Any:
    """Copy a tree with None in place of each array, and list the arrays in `found`."""
    if isinstance(node, np.ndarray):
        found.append((route, node))
        return None
    if isinstance(node, dict):
        return {key: _take_arrays(value, [*route, key], found) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return [_take_arrays(value, [*route, index], found) for index, value in enumerate(node)]
    return node.item() if isinstance(node, np.generic) else node


def _checksum(metadata: dict[str, str], arrays: dict[str, np.ndarray]) -> str:
    crc = zlib.crc32((metadata["state"] + metadata["arrays"]).encode())
    for name in sorted(arrays):
        crc = zlib.crc32(arrays[name].reshape(-1).view(np.uint8).data, crc)
    return f"{crc:08x}"


def shapes_in(node: Any) -> Any:
    """The same tree with each array's shape in its place. Two states with equal shapes fit the same object."""
    if isinstance(node, dict):
        return {key: shapes_in(value) for key, value in node.items()}
    return [shapes_in(value) for value in node] if isinstance(node, list | tuple) else np.shape(node)
