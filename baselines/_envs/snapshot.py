"""Copying the attributes of an env's layers into plain data.

A node is None, a boolean, a number, text, or a list that starts with its kind. A node of a mutable value goes on with
a number, by which "ref" nodes share it, and with whether the env changes that value in place.
"""

import contextlib
import functools
import io
import json
import operator
import pickle
import random
import types
import zlib
from typing import Any, TypeAlias

import numpy as np

from baselines._envs.members import (
    SCALARS,
    VALUES,
    has_own_state,
    is_pinned,
    kind_of,
    members_of,
    names_a_resource,
    outside_variables,
)
from baselines._storage.state_file import State

Node: TypeAlias = Any
Checksums: TypeAlias = dict[int, tuple[Any, int | None]]
"""Of big values, by `id`. The envs of a vector env share one, so that a table which they share is read once."""

BIG_BYTES, BIG_COUNT = 2**20, 10_000
_MAX_DEPTH = 60


class Origin:
    """An env's layers, and what they held when the run began: that, a new env can be expected to hold too.

    Only the layers in `owned` are saved. The others are known so that references to them are left alone.
    """

    def __init__(self, layers: list[Any], owned: list[Any], checksums: Checksums) -> None:
        self.layers, self.owned, self.checksums = layers, owned, checksums
        self.contents: dict[int, tuple[Any, Any]] = {}
        self.constants: Checksums = {}
        self.pinned: dict[tuple[str, int], set[int]] = {}
        """For a name and a value's checksum, its places among the pinned values of that name."""
        self.outside: dict[str, int | None] = {}
        self.classes: dict[str, type] = {}
        """Of values that the live env has held. No other class is ever instantiated."""
        self._has_started = False
        Snapshot(self, "origin")

    def note_start(self) -> None:
        """Call it after a reset. Many envs load their data at the first."""
        if not self._has_started:
            self._has_started = True
            Snapshot(self, "origin")

    def is_mutated(self, value: Any) -> bool:
        """Whether it was there from the start, and has been changed in place."""
        if id(value) not in self.contents:
            return id(value) in self.constants
        before, now = self.contents[id(value)][1], _contents(value)
        return (
            before != now if type(now) is bytes else len(before) != len(now) or any(map(operator.is_not, before, now))
        )

    def big_checksum(self, value: Any) -> int | None:
        if id(value) not in self.checksums:
            self.checksums[id(value)] = value, checksum(value)
        return self.checksums[id(value)][1]

    def outside_now(self) -> dict[str, int | None]:
        layers = [layer for layer in self.owned if not has_own_state(layer)]
        found = [pair for layer in layers for pair in outside_variables(layer, type(layer).__name__)]
        return {name: checksum(value) for name, value in found}


class Snapshot:
    """The attributes of the layers at one moment.

    For the `purpose` "replay" it is quick, and leaves out big data. For "checkpoint" it has the big data that has
    changed, and checksums of what can't be stored. For "origin" it only fills in `origin`.
    """

    def __init__(self, origin: Origin, purpose: str) -> None:
        self._origin, self._purpose = origin, purpose
        self._layers_seen = {id(layer): (number, layer) for number, layer in enumerate(origin.layers)}
        self._seen = dict(self._layers_seen)
        self._places: dict[str, int] = {}
        self._chunks: list[bytes] = []
        self._depth = self.count = self.size = 0
        self.has_simulator = False
        """Whether there is something that only a replay can bring back."""
        owned = set(map(id, origin.owned))
        self._layers = [self._layer(layer, id(layer) in owned) for layer in origin.layers]
        self._outside: dict[str, int | None] = {}
        if purpose == "origin":
            origin.outside = origin.outside_now() | origin.outside
        elif purpose == "checkpoint":
            now = origin.outside_now().items()
            self._outside = {name: crc for name, crc in now if crc is None or crc != origin.outside.get(name)}

    def pack(self) -> State:
        """Two arrays of bytes, however many values there are."""
        tree = json.dumps({"layers": self._layers, "outside": self._outside})
        return {"tree": np.frombuffer(tree.encode(), np.uint8), "data": np.frombuffer(b"".join(self._chunks), np.uint8)}

    def _layer(self, layer: Any, is_owned: bool) -> Node:
        if not is_owned:
            return [type(layer).__name__, None, None]
        return [type(layer).__name__, self._members(layer), self._own_state(layer)]

    def _own_state(self, layer: Any) -> Node:
        if self._purpose == "origin" or not has_own_state(layer):
            return None
        try:
            state = layer.get_state()
        except Exception as error:  # it may need a reset first, and must not cost the checkpoint
            return ["failed", type(error).__name__]
        seen, self._seen = self._seen, dict(self._layers_seen)  # `set_state` gets objects of its own
        node = self._node("", state)
        self._seen = seen
        return ["state", node]

    def _members(self, holder: Any) -> dict[str, Node]:
        members = members_of(holder)
        if self._purpose == "origin" and (own := getattr(holder, "__dict__", None)):
            # Reading `__dict__` slows CPython's access to the attributes, until the dict has keys of its own.
            own.update([own.popitem()])
        self.count += len(members)
        return {name: self._node(name, value) for name, value in members.items() if type(name) is str}

    def _node(self, name: str, value: Any) -> Node:
        if type(value) in SCALARS:
            return self._pinned(name, value) if type(value) is int and names_a_resource(name) else value
        if id(value) in self._seen:
            return ["ref", self._seen[id(value)][0]]
        kind = kind_of(type(value))
        if kind == "pinned" or (isinstance(value, str | bytes | bytearray) and is_pinned(name, value)):
            return self._pinned(name, value)
        match kind:
            case "text":
                return value if type(value) is str else ["bytes", type(value) is bytearray, *self._store(bytes(value))]
            case "harmless":
                return ["harmless"]
            case "value":
                return ["value", type(value).__name__, VALUES[type(value)][0](value)]
            case "enum":
                return ["enum", self._class(value), self._node("", value.value), value.name]
            case "number" if not value.dtype.hasobject:
                return ["number", np.lib.format.dtype_to_descr(value.dtype), *self._store(value.tobytes())]
            case "generator":
                return ["generator", self._number(value), type(value).__name__, _plain(generator_state(value))]
            case "array" | "tuple" | "list" | "set" | "dict" | "object" if self._depth < _MAX_DEPTH:
                self._depth += 1
                node = self._view(name, value) if kind == "array" else None
                node = node or self._sized(name, value, kind)
                self._depth -= 1
                return node
        return self._opaque(value, kind)

    def _opaque(self, value: Any, kind: str) -> Node:
        if isinstance(value, io.IOBase) and (value.closed or value.writable()):
            return ["harmless"]
        self.has_simulator = True
        is_compared = self._purpose == "checkpoint" and kind != "remote"
        if kind == "simulator" and type(value).__name__ != "MjModel":  # a model holds parameters, which resets keep
            return ["simulator"]
        return ["opaque", self._origin.big_checksum(value) if is_compared else None]

    def _pinned(self, name: str, value: Any) -> Node:
        key = name, pinned_checksum(value)
        place = self._places[name] = self._places.get(name, 0) + 1
        if self._purpose == "origin":
            self._origin.pinned.setdefault(key, set()).add(place)
        has_changed = place not in self._origin.pinned.get(key, ())
        return ["pinned", key[1] if has_changed else None]

    def _sized(self, name: str, value: Any, kind: str) -> Node:
        """Big values that haven't changed are not stored."""
        origin = self._origin
        if id(value) in origin.constants:
            crc = origin.constants[id(value)][1]
            if self._purpose != "checkpoint" or (crc is not None and crc == origin.big_checksum(value)):
                return ["constant", crc]
        is_big = value.nbytes > BIG_BYTES if kind == "array" else kind != "object" and len(value) > BIG_COUNT
        if self._purpose == "checkpoint" or not is_big:
            count, size = self.count, self.size
            node = self._composite(name, value, kind)
            is_big = kind != "object" and (self.count - count > BIG_COUNT or self.size - size > BIG_BYTES)
            if self._purpose != "origin" or not is_big:
                return node
            self.count, self.size = count, size
        if self._purpose == "origin":
            origin.constants[id(value)] = value, origin.big_checksum(value)
            origin.contents.pop(id(value), None)
        return ["harmless"]

    def _composite(self, name: str, value: Any, kind: str) -> Node:
        if kind == "tuple":
            self.count += len(value)
            return [kind, self._class(value), [self._node(name, item) for item in value]]
        if kind == "array" and is_pinned(name, value):
            return self._pinned(name, value)
        if kind == "array" and value.dtype.hasobject and value.dtype != object:
            return self._opaque(value, "opaque")
        if self._purpose == "origin":
            self._origin.contents.setdefault(id(value), (value, _contents(value)))
        head = [kind, self._number(value), self._origin.is_mutated(value)]
        if kind == "object":
            return [*head, self._class(value), self._members(value), hasattr(value, "step") and self._own_state(value)]
        if kind == "array":
            if value.dtype == object:
                self.count += value.size
                return ["cells", *head[1:], value.shape, [self._node(name, item) for item in value.flat]]
            order = "F" if value.flags.fnc else "C"
            layout = [np.lib.format.dtype_to_descr(value.dtype), value.shape, order, is_borrowed(value)]
            return [*head, *layout, *self._store(value.tobytes(order))]
        self.count += len(value)
        head.append(type(value).__name__)
        if kind == "dict":
            items = [[self._key(key), self._node(name_under(name, key), item)] for key, item in value.items()]
            return [*head, items, _FACTORIES.get(getattr(value, "default_factory", None))]
        items = [self._key(item) if kind == "set" else self._node(name, item) for item in value]
        return [*head, items, getattr(value, "maxlen", None)]

    def _key(self, key: Any) -> Node:
        if type(key) is tuple:
            return ["tuple", "tuple", [self._key(part) for part in key]]
        return key if type(key) is str else self._node("", key)

    def _view(self, name: str, array: np.ndarray) -> Node:
        """An array that shares the memory of another, as its place in that one. None for any other array."""
        base = base_of(array)
        is_known = base.nbytes <= BIG_BYTES or id(base) in self._origin.constants or id(base) in self._seen
        if base is array or not (is_known and base.flags.forc and array.size) or base.dtype.kind in "OSUV":
            return None
        place = [address(array) - address(base), array.shape, array.strides, array.dtype.str]
        return ["view", self._node(name, base), *place]

    def _number(self, value: Any) -> int:
        number = len(self._origin.layers) + self.count
        self.count += 1
        self._seen[id(value)] = number, value
        return number

    def _class(self, value: Any) -> str:
        name = type(value).__qualname__
        self._origin.classes[name] = type(value)
        return name

    def _store(self, data: bytes) -> tuple[int, int]:
        self._chunks.append(data)
        self.size += len(data)
        return self.size - len(data), len(data)


_FACTORIES: dict[Any, str] = {factory: factory.__name__ for factory in (int, float, list, set, dict)}


def name_under(name: str, key: Any) -> str:
    """The name by which a dict's entry is judged: its key, unless the dict's own name marks it."""
    return key if type(key) is str and not is_pinned(name, "") else name


def base_of(array: np.ndarray) -> np.ndarray:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def address(array: np.ndarray) -> int:
    return array.__array_interface__["data"][0]


def is_borrowed(array: np.ndarray) -> bool:
    """Whether its memory belongs to something other than NumPy, such as a simulator."""
    return base_of(array).base is not None


def _contents(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tobytes()
    if isinstance(value, dict):
        return [*value, *value.values()]
    return list(members_of(value).values() if kind_of(type(value)) == "object" else value)


def generator_state(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    seeds = generator.bit_generator.seed_seq  # `spawn` draws from this, and not from the stream
    return {"stream": generator.bit_generator.state, "seeds": getattr(seeds, "state", None)}


def _plain(state: Any) -> Any:
    if isinstance(state, dict):
        return {key: _plain(value) for key, value in state.items()}
    return state.tolist() if isinstance(state, np.ndarray | np.generic) else state


def pinned_checksum(value: Any) -> int:
    if isinstance(value, functools.partial):
        return checksum((pinned_checksum(value.func), value.args, value.keywords)) or 0
    if callable(value):
        value = getattr(value, "__qualname__", ""), getattr(getattr(value, "__code__", None), "co_firstlineno", 0)
    return zlib.crc32(value.tobytes() if isinstance(value, np.ndarray) else ascii(value).encode())


def checksum(value: Any) -> int | None:
    """Of any value, or None if it doesn't show what it holds. The pickle is neither kept nor ever read."""
    crc = 0

    def write(data: Any) -> None:
        nonlocal crc
        crc = zlib.crc32(data.raw() if isinstance(data, pickle.PickleBuffer) else data, crc)

    with contextlib.suppress(Exception):  # each class has its own way to refuse
        if isinstance(value, np.memmap) and value.mode == "r":
            value = value.shape, value.dtype  # it may be far larger than the memory
        elif isinstance(value, io.IOBase):
            value = value.tell()
        elif isinstance(value, set | frozenset):
            value = sorted(map(repr, value))
        elif isinstance(value, (np.random.Generator, np.random.RandomState)):
            value = generator_state(value)
        pickler = pickle.Pickler(types.SimpleNamespace(write=write), 5, buffer_callback=write)
        pickler.fast = True  # equal values then give equal bytes, whichever of their parts are one object
        pickler.dump(value)
        return crc
    return None
