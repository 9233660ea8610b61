"""Putting a snapshot back into a live env. The snapshot may come from anyone, so it can only supply data."""

import collections
import contextlib
import copy
import json
import random
from collections.abc import Iterator
from typing import Any

import numpy as np

from baselines._envs.members import (
    CONTAINERS,
    GENERATORS,
    VALUES,
    has_own_state,
    is_pinned,
    kind_of,
    may_be_set,
    members_of,
)
from baselines._envs.snapshot import (
    Node,
    Origin,
    Snapshot,
    address,
    base_of,
    checksum,
    is_borrowed,
    name_under,
    pinned_checksum,
)
from baselines._storage.state_file import State

_ABSENT: Any = type("Absent", (), {})()
_PINNED = " (no file may set a function, or what may be a path, module, port or handle: rename or derive it)"
_BIG = " (big data that differs in the new env: load or seed it alike)"
_KEPT = ("harmless", "simulator", "pinned", "opaque", "remote")
_BIT_GENERATORS = (np.random.PCG64, np.random.PCG64DXSM, np.random.MT19937, np.random.Philox, np.random.SFC64)


class Restoration:
    """Restores the layers of `origin`. Then `lost` names what is not as it was, and `simulators` what wasn't looked at.

    A live value stays where it equals the stored one. It is changed in place where the env itself does that, which
    keeps references from elsewhere alive. Otherwise it is replaced, since it may be a constant that others share.
    """

    def __init__(self, origin: Origin, packed: State, *, is_checked: bool = True) -> None:
        self._origin, self._is_checked = origin, is_checked
        self._values: dict[int, Any] = {}
        self._shared: set[int] = set()
        self._claimed: dict[int, Any] = {}
        self._route = type(origin.layers[-1]).__name__
        self.lost: list[str] = []
        self.simulators: list[str] = []
        Snapshot(origin, "replay")  # meets the classes of the values that the env holds by now
        with self._at(self._route):
            self._data, tree = packed["data"].tobytes(), json.loads(packed["tree"].tobytes())
            self._restore_layers(tree["layers"])
            now = origin.outside_now() if tree["outside"] else {}
            self.lost += [name for name, crc in tree["outside"].items() if crc is None or crc != now.get(name, crc)]

    def _restore_layers(self, stored: list[Node]) -> None:
        unmatched = list(self._origin.layers)
        for number, (name, members, _) in enumerate(stored):  # by name, so that a wrapper may come or go
            index = next((index for index, layer in enumerate(unmatched) if type(layer).__name__ == name), None)
            if index is not None:
                self._values[number] = unmatched.pop(index)
            elif members is not None and name != "Monitor":
                self.lost.append(name)
        own_states = []
        for number, (name, members, own_state) in enumerate(stored):
            layer = self._values.get(number)
            if members is not None and any(layer is owned for owned in self._origin.owned):
                with self._at(name):
                    _assign(layer, self._members(members, layer, is_covered=own_state is not None), members)
                own_states.append((name, own_state, layer))
        for name, own_state, layer in reversed(own_states):  # a wrapper has the last word on what it wraps
            with self._at(name):
                self._own_state(own_state, layer)

    @contextlib.contextmanager
    def _at(self, route: str) -> Iterator[None]:
        """Neither a malformed node nor an env that refuses its state may cost the rest."""
        outer, self._route = self._route, route
        try:
            yield
        except Exception as error:
            self.lost.append(f"{route} ({type(error).__name__}: {error})")
        finally:
            self._route = outer

    def _lose(self, live: Any, advice: str = "") -> Any:
        self.lost.append(self._route + advice)
        return live

    def _own_state(self, node: Node, layer: Any) -> None:
        if not (node and has_own_state(layer)):
            return
        if node[0] == "failed":
            self.lost.append(f"{self._route}.get_state(), which raised {node[1]}")
            return
        template = _ABSENT
        with contextlib.suppress(Exception):  # it only supplies classes, and what a file can't hold
            template = layer.get_state()
            uncopied = [*self._origin.layers, *(value for value, _ in self._origin.constants.values())]
            template = copy.deepcopy(template, {id(value): value for value in uncopied})
        simulators, self.simulators = self.simulators, []
        with self._at(f"{self._route}.get_state()"):
            state = self._value("", node[1], template)
            self.lost += self.simulators
            if state is not _ABSENT:
                layer.set_state(state)
        self.simulators = simulators

    def _members(self, stored: dict[str, Node], holder: Any, is_covered: bool) -> dict[str, Any]:
        """The attributes that have to change. With `is_covered`, the holder's `set_state` answers for the rest."""
        live = members_of(holder)
        changes: dict[str, Any] = {}
        lost, simulators = len(self.lost), len(self.simulators)
        for name, node in stored.items():
            with self._at(f"{self._route}.{name}"):
                before = live.get(name, _ABSENT)
                if before is _ABSENT and may_be_set(holder, name):  # a default of its class, or a wrapped env's method
                    inherited = [getattr(type(layer), name, None) for layer in self._origin.layers]
                    forwards = hasattr(type(holder), "__getattr__") and any(map(callable, inherited))
                    template = len if forwards else getattr(type(holder), name, _ABSENT)
                    template = _ABSENT if hasattr(template, "__get__") else template
                else:
                    template = before
                value = self._value(name, node, template)
                if value is not template and value is not _ABSENT:
                    changes |= {name: value} if may_be_set(holder, name) else self._lose({})
        if is_covered:
            del self.lost[lost:], self.simulators[simulators:]
        return changes

    def _value(self, name: str, node: Node, live: Any) -> Any:
        """What belongs where `live` is. That is `live` itself, which may be absent, if nothing better can be had."""
        kind = node[0] if type(node) is list else "scalar"
        match kind:
            case "harmless":
                return live
            case "simulator":
                self.simulators.append(self._route)
                return self._lose(live) if live is _ABSENT or live is None else live
            case "opaque":
                is_same = not self._is_checked or (node[1] is not None and node[1] == checksum(live))
                return live if is_same else self._lose(live)
            case "pinned":
                crc = pinned_checksum(live)
                is_same = (name, crc) in self._origin.pinned if node[1] is None else crc == node[1]
                return live if is_same else self._lose(live, _PINNED)
        if any(live is layer for layer in self._origin.layers):
            return live
        if kind_of(type(live)) in _KEPT:
            return live if node is None and kind_of(type(live)) == "harmless" else self._lose(live)
        value = node if kind == "scalar" else getattr(self, f"_restore_{kind}")(name, live, *node[1:])
        if isinstance(value, dict) and kind == "scalar":
            raise ValueError("malformed")
        if value is live or _equal_atoms(value, live):
            return live
        return self._lose(live, _PINNED) if is_pinned(name, value) or is_pinned(name, live) else value

    def _restore_ref(self, name: str, live: Any, number: int) -> Any:
        self._shared.add(number)
        return self._values[number] if number in self._values else self._lose(live)

    def _restore_constant(self, name: str, live: Any, crc: int | None) -> Any:
        fitting = [value for value, its_crc in self._origin.constants.values() if its_crc == crc]
        found = live if any(live is value for value in fitting) else next(iter(fitting), _ABSENT)
        if found is _ABSENT or (self._is_checked and self._origin.big_checksum(found) != crc):
            return self._lose(live, _BIG)
        return found

    def _restore_bytes(self, name: str, live: Any, is_mutable: bool, start: int, size: int) -> Any:
        return (bytearray if is_mutable else bytes)(self._data[start : start + size])

    def _restore_value(self, name: str, live: Any, type_name: str, parts: list[Any]) -> Any:
        return VALUES[_among(VALUES, type_name)][1](*parts)

    def _restore_enum(self, name: str, live: Any, class_name: str, value: Node, member: str | None) -> Any:
        cls = self._class(class_name, live, "enum")
        if cls is None:
            return self._lose(live)
        return cls.__members__[member] if member in cls.__members__ else cls(self._value("", value, _ABSENT))

    def _restore_number(self, name: str, live: Any, descr: Any, start: int, size: int) -> Any:
        return self._read(descr, (), "C", start, size)[()]

    def _restore_generator(self, name: str, live: Any, number: int, type_name: str, state: Any) -> Any:
        cls = _among(GENERATORS, type_name)
        generator = live if type(live) is cls and id(live) not in self._claimed else None
        if cls is random.Random:
            generator = generator or random.Random()
            generator.setstate((state[0], tuple(state[1]), state[2]))
        elif cls is np.random.RandomState:
            bits = _among(_BIT_GENERATORS, state["bit_generator"])
            generator = generator or np.random.RandomState(bits())
            generator.set_state(state)
        else:
            bits, seeds = _among(_BIT_GENERATORS, state["stream"]["bit_generator"]), state["seeds"]
            if generator is None or type(generator.bit_generator) is not bits:
                generator = np.random.Generator(bits())
            if seeds and isinstance(sequence := generator.bit_generator.seed_seq, np.random.SeedSequence):
                np.random.SeedSequence.__init__(sequence, **seeds | {"pool_size": 4})
            generator.bit_generator.state = state["stream"]
        return self._settle(number, generator)

    def _restore_array(
        self, name: str, live: Any, number: int, is_mutated: bool, descr: Any, shape: Any, order: Any, *rest: Any
    ) -> Any:
        was_borrowed, start, size = rest
        array = self._read(descr, shape, order, start, size)
        if isinstance(live, np.ndarray) and (live.dtype, live.shape) == (array.dtype, array.shape):
            is_free = id(live) not in self._claimed and is_borrowed(live) == was_borrowed
            is_part = base_of(live) is not live and id(base_of(live)) in self._claimed
            if is_free and not is_part and live.tobytes() == array.tobytes() and live.flags.fnc == array.flags.fnc:
                return self._settle(number, live)
            is_text = is_pinned(name, live) or is_pinned(name, array)
            is_writable = is_free and live.flags.writeable and not (is_text or isinstance(live, np.memmap))
            if is_writable and (is_mutated or was_borrowed or self._origin.is_mutated(live)):
                live[...] = array
                return self._settle(number, live)
            if isinstance(live, np.memmap):
                return self._lose(live)
        return self._settle(number, array.copy(order))

    def _restore_view(self, name: str, live: Any, node: Node, offset: int, shape: Any, strides: Any, dtype: str) -> Any:
        is_array = isinstance(live, np.ndarray)
        base = self._value(name, node, base_of(live) if is_array else _ABSENT)
        if base is _ABSENT or node[0] == "harmless":
            return live
        if np.dtype(dtype).kind in "OSUV" or base.dtype.kind in "OSUV":
            raise ValueError("malformed")
        view = np.ndarray(shape, dtype, base.ravel("K").view(np.uint8), offset, strides)
        is_same = is_array and (address(live), live.shape, live.strides) == (address(view), view.shape, view.strides)
        return live if is_same and live.dtype == view.dtype else view

    def _restore_cells(self, name: str, live: Any, number: int, is_mutated: bool, shape: Any, nodes: list[Node]) -> Any:
        fits = isinstance(live, np.ndarray) and live.dtype == object and list(live.shape) == shape
        before = list(live.flat) if fits else []
        items = self._items(name, nodes, before)
        if items is None or (fits and _same_items(items, before)):
            return self._settle(number, live)
        cells = np.fromiter(items, object).reshape(shape)
        if fits and is_mutated:
            live[...] = cells
        return self._settle(number, live if fits and is_mutated else cells)

    def _restore_tuple(self, name: str, live: Any, class_name: str, nodes: list[Node]) -> Any:
        cls: Any = {"tuple": tuple, "frozenset": frozenset}.get(class_name) or self._class(class_name, live, "tuple")
        if cls is None:
            return self._lose(live)
        before = list(live) if type(live) is cls else []
        items = self._items(name, nodes, before)
        if items is None or (type(live) is cls and _same_items(items, before)):
            return live
        return cls(items) if cls in (tuple, frozenset) else cls._make(items)

    def _restore_list(
        self, name: str, live: Any, number: int, is_mutated: bool, type_name: str, nodes: list[Node], maxlen: Any
    ) -> Any:
        cls = _among(CONTAINERS, type_name)
        fits = type(live) is cls and getattr(live, "maxlen", None) == maxlen
        empty = cls() if maxlen is None else collections.deque(maxlen=maxlen)
        target = self._begin(number, live if fits else None, empty)
        items = self._items(name, nodes, list(live) if kind_of(type(live)) in ("list", "tuple") else [])
        if items is None:
            return self._settle(number, live)
        if not _same_items(items, list(target)):
            target = self._writable(number, target, is_mutated, empty)
            target.clear()
            target.extend(items)
        return target

    def _restore_set(
        self, name: str, live: Any, number: int, is_mutated: bool, _: str, nodes: list[Node], __: Any
    ) -> Any:
        empty: set[Any] = set()
        target = self._begin(number, live if type(live) is set else None, empty)
        items = [self._key(name, node, live if type(live) is set else ()) for node in nodes]
        if any(item is _ABSENT for item in items):
            return self._settle(number, self._lose(live))
        if set(items) != target:
            target = self._writable(number, target, is_mutated, empty)
            target.clear()
            target.update(items)
        return target

    def _restore_dict(
        self, name: str, live: Any, number: int, is_mutated: bool, type_name: str, pairs: list[Node], factory: Any
    ) -> Any:
        cls = _among(CONTAINERS, type_name)
        before, empty = dict(live) if isinstance(live, dict) else {}, cls()
        if cls is collections.defaultdict:
            if type(live) is not cls and factory is None:
                return self._lose(live)
            is_live = type(live) is cls
            empty.default_factory = live.default_factory if is_live else _among((int, float, list, set, dict), factory)
        target = self._begin(number, live if type(live) is cls else None, empty)
        entries = {}
        for key_node, node in pairs:
            key = self._key("", key_node, before)
            if key is _ABSENT:
                return self._settle(number, self._lose(live))
            value = self._value(name_under(name, key), node, before.get(key, _ABSENT))
            if value is not _ABSENT:
                entries[key] = value
        entries |= {key: value for key, value in before.items() if key not in entries and _is_kept(key, value)}
        if list(entries) != list(target) or not _same_items(list(entries.values()), list(target.values())):
            target = self._writable(number, target, is_mutated, empty)
            target.clear()
            for key, value in entries.items():
                target[key] = value
        return target

    def _restore_object(
        self, name: str, live: Any, number: int, is_mutated: bool, class_name: str, members: Node, own_state: Node
    ) -> Any:
        cls = self._class(class_name, live, "object")
        if cls is None:
            return self._lose(live)
        fits = type(live) is cls
        if callable(live) and not fits:
            return self._lose(live)
        is_taken = not fits or id(live) in self._claimed
        target = self._settle(number, (_twin(live) if fits else _blank(cls)) if is_taken else live)
        lost = len(self.lost)
        changes = self._members(members, target, is_covered=bool(own_state))
        if not fits and (len(self.lost) > lost or members.keys() - changes.keys() - set(dir(cls))):
            return self._settle(number, self._lose(live))  # half an object would fail at its first use
        if changes and not is_taken and not self._changes_in_place(number, live, is_mutated):
            target = self._settle(number, _twin(live))
        _assign(target, changes, members)
        self._own_state(own_state, target)
        return target

    def _items(self, name: str, nodes: list[Node], before: list[Any]) -> list[Any] | None:
        """None if a sequence has to stay as it is, because some of its items can't be made or mustn't be dropped."""
        items = [self._value(name, node, before[i] if i < len(before) else _ABSENT) for i, node in enumerate(nodes)]
        surplus = {kind_of(type(item)) for item in before[len(nodes) :]}
        if surplus & {"opaque", "remote"}:
            return self._lose(None)
        if "simulator" in surplus:
            return None
        return None if any(item is _ABSENT for item in items) else items

    def _key(self, name: str, node: Node, live: Any) -> Any:
        """Text that may name a path is only a key if the live container has it too."""
        if type(node) is str:
            return node if node in live or not is_pinned(name, node) else _ABSENT
        if type(node) is list and node[:2] == ["tuple", "tuple"]:
            texts = [part for key in live if type(key) is tuple for part in key] if str in map(type, node[2]) else ()
            parts = tuple(self._key(name, part, texts) for part in node[2])
            return _ABSENT if any(part is _ABSENT for part in parts) else parts
        return self._value("", node, _ABSENT)

    def _class(self, name: str, live: Any, kind: str) -> Any:
        cls = type(live) if type(live).__qualname__ == name else self._origin.classes.get(name)
        return cls if cls is not None and kind_of(cls) == kind else None

    def _read(self, descr: Any, shape: Any, order: Any, start: int, size: int) -> np.ndarray:
        dtype = np.lib.format.descr_to_dtype(descr)
        if not size:
            return np.zeros(shape if 0 in shape else (), dtype)
        return np.frombuffer(self._data, dtype, size // dtype.itemsize, start).reshape(shape, order=order)

    def _settle(self, number: int, value: Any) -> Any:
        self._values[number] = self._claimed[id(value)] = value
        return value

    def _begin(self, number: int, live: Any, empty: Any) -> Any:
        """A container is known before its items are, since they may refer back to it."""
        return self._settle(number, empty if live is None or id(live) in self._claimed else live)

    def _changes_in_place(self, number: int, live: Any, is_mutated: bool) -> bool:
        return is_mutated or number in self._shared or self._origin.is_mutated(live)

    def _writable(self, number: int, target: Any, is_mutated: bool, empty: Any) -> Any:
        return target if self._changes_in_place(number, target, is_mutated) else self._settle(number, empty)


def _among(classes: Any, name: str) -> Any:
    return {cls.__name__: cls for cls in classes}[name]


def _equal_atoms(value: Any, live: Any) -> bool:
    is_atom = type(value) is type(live) and kind_of(type(value)) in ("scalar", "text", "number", "value")
    return is_atom and (
        value.tobytes() == live.tobytes() if isinstance(value, np.generic) else repr(value) == repr(live)
    )


def _same_items(items: list[Any], before: list[Any]) -> bool:
    return len(items) == len(before) and all(item is other for item, other in zip(items, before, strict=True))


def _is_kept(key: Any, value: Any) -> bool:
    return kind_of(type(value)) in _KEPT or is_pinned(name_under("", key), value)


def _blank(cls: Any) -> Any:
    return cls() if cls.__module__ == "types" else object.__new__(cls)


def _twin(original: Any) -> Any:
    twin = _blank(type(original))
    own = getattr(original, "__dict__", None)
    _assign(twin, members_of(original) if own is None else members_of(original) | own, None)
    return twin


def _assign(holder: Any, changes: dict[str, Any], stored: dict[str, Node] | None) -> None:
    """Set attributes without running a `__setattr__`. One that `stored` lacks goes back to its class's default."""
    for name, value in changes.items():
        object.__setattr__(holder, name, value)
    own = getattr(holder, "__dict__", {})
    for name in [] if stored is None else own.keys() & members_of(holder).keys() - stored.keys():
        if isinstance(getattr(type(holder), name, ""), int | float) and not is_pinned(name, own[name]):
            del own[name]
