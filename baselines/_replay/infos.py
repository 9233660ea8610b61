"""Keeping each step's own info for compute_reward: its numbers as columns, and all else as its form."""

import functools
import json
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from baselines._memory import check_room_for_replay
from baselines._replay.table import Table
from baselines._storage.state_file import State

_PREFIX = "info_"
_LARGEST = 256
_NOT_THE_ENVS_OWN = ("terminal_observation", "TimeLimit.truncated", "episode")

Infos: TypeAlias = list[tuple[np.ndarray, dict[Any, Any]]]
"""Row numbers whose infos have one form, and that info with a row for each in place of its numbers."""


class InfoStore:
    """The info of each row of `table`, which gets a column for each number. Its state includes the table's."""

    def __init__(self, table: Table) -> None:
        self._table, self._forms = table, np.empty(table.capacity, object)

    def add(self, infos: Sequence[Mapping[Any, Any]]) -> None:
        """Those of the table's newest rows."""
        for slot, info in zip(self._table.newest_slots(len(infos)), infos, strict=True):
            self._forms[slot] = form_of(info, functools.partial(self._store_number, slot))

    def at(self, slots: np.ndarray) -> Infos:
        numbers = {name: column.take(slots, axis=0) for name, column in _numbers_in(self._table.columns).items()}
        return infos_from(self._forms[slots], numbers)

    @staticmethod
    def of_one(info: Mapping[Any, Any]) -> Infos:
        """One step's info, as `at` would give it."""
        return infos_from(np.array([form_of(info, lambda name, value: False)]), {})

    def get_state(self) -> State:
        forms: dict[str, int] = {}
        ids = np.array([forms.setdefault(form, len(forms)) for form in self._forms[: len(self._table)]], np.int32)
        text = np.frombuffer("\n".join(forms).encode(), np.uint8)
        return {"table": self._table.get_state(), "forms": text, "form_ids": ids}

    def set_state(self, state: State) -> None:
        table = self._table
        for name, rows in state["table"]["columns"].items():
            self._make_room_for(name, rows[0] if len(rows) else table[name][0])
        table.set_state(state["table"])
        if "forms" in state:
            self._forms[: len(table)] = _forms_in(state, state["forms"].tobytes().decode())
        else:  # every step of such a checkpoint has all the columns
            numbers = {name: column[0] for name, column in _numbers_in(table.columns).items()}
            self._forms[:] = form_of(numbers, lambda name, value: True)

    def take_over(self, states: Sequence[State], sources: np.ndarray, slots: np.ndarray) -> None:
        """Fill a table that holds nothing but infos. Row n is that in `slots[n]` of `states[sources[n]]`."""
        table = self._table
        table.added = len(slots)
        for source in np.unique(sources).tolist():
            state, rows = states[source], np.flatnonzero(sources == source)
            text = state["forms"].tobytes().decode()
            for name, column in _numbers_in(state["table"]["columns"]).items():
                while table.columns.get(_PREFIX + name, column).shape[1:] != column.shape[1:]:
                    taken, name = name, f"{name}#{source}"  # another source has that name for another shape
                    text = text.replace(json.dumps(["column", taken]), json.dumps(["column", name]))
                self._make_room_for(_PREFIX + name, column[0])
                table[_PREFIX + name][rows] = column[slots[rows]]
            self._forms[rows] = _forms_in(state, text)[slots[rows]]

    def _store_number(self, slot: int, name: str, value: np.ndarray) -> bool:
        self._make_room_for(_PREFIX + name, value)
        if fits := value.shape == self._table[_PREFIX + name].shape[1:]:
            self._table[_PREFIX + name][slot] = value
        return fits

    def _make_room_for(self, name: str, value: np.ndarray) -> None:
        """An info's keys and types only show as the steps come."""
        table = self._table
        if name not in table.columns:
            check_room_for_replay(table.capacity, table.nbytes // table.capacity + value.nbytes)
            table.columns[name] = np.zeros((table.capacity, *value.shape), value.dtype)
        elif value.dtype != table[name].dtype and not np.can_cast(value.dtype, table[name].dtype):
            table.columns[name] = table[name].astype(np.result_type(value.dtype, table[name].dtype))


def _forms_in(state: State, text: str) -> np.ndarray:
    return np.array(text.split("\n"), object)[state["form_ids"]]


def _numbers_in(columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name.removeprefix(_PREFIX): values for name, values in columns.items() if name.startswith(_PREFIX)}


def form_of(info: Mapping[Any, Any], store: Callable[[str, np.ndarray], bool]) -> str:
    """JSON for all of `info` but its numbers, which `store` gets by name and takes if they fit that column."""

    def describe(value: Any, name: str) -> Any:
        if value is None or isinstance(value, str):
            return ["plain", value]
        if isinstance(value, Mapping):
            keys = [key for key in value if isinstance(key, str | int) and (name or key not in _NOT_THE_ENVS_OWN)]
            entries = [(key, describe(value[key], f"{name}/{key!r}" if name else str(key))) for key in keys]
            return ["dict", [entry for entry in entries if entry[1]]]
        if isinstance(value, list | tuple) and not all(
            isinstance(x, int | float | np.number | np.bool_) for x in value
        ):
            parts = [describe(part, f"{name}/{index}") for index, part in enumerate(value[: _LARGEST + 1])]
            is_kept = all(parts) and len(parts) <= _LARGEST
            return ["list" if isinstance(value, list) else "tuple", parts] if is_kept else None
        if not isinstance(value, list | tuple | int | float | np.generic | np.ndarray):
            return None
        array = np.asarray(value)
        if array.dtype.kind not in "biufU" or array.size > _LARGEST:
            return None
        is_stored = array.dtype.kind != "U" and store(name, array)
        return ["column", name] if is_stored else ["array", array.tolist()]

    return sys.intern(json.dumps(describe(info, "")))  # so that the steps of one form share its memory


def infos_from(forms: np.ndarray, columns: Mapping[str, np.ndarray]) -> Infos:
    def build(form: Any, rows: np.ndarray) -> Any:
        kind, content = form
        if kind == "dict":
            return {key: build(part, rows) for key, part in content}
        if kind in ("list", "tuple"):
            return (list if kind == "list" else tuple)(build(part, rows) for part in content)
        if kind == "array":
            return np.array([content] * len(rows))
        return columns[content][rows] if kind == "column" else content

    groups: dict[str, Any] = {}
    if len(set(forms.tolist())) == 1:  # as for most envs
        groups[forms[0]] = np.arange(len(forms))
    else:
        for row, form in enumerate(forms):
            groups.setdefault(form, []).append(row)
    return [(np.array(rows), build(json.loads(form), np.array(rows))) for form, rows in groups.items()]


def row_of(infos: Any, row: int) -> Any:
    """One step's info, from those of one form."""
    if isinstance(infos, dict):
        return {key: row_of(value, row) for key, value in infos.items()}
    if isinstance(infos, list | tuple):
        return type(infos)(row_of(value, row) for value in infos)
    return infos[row] if isinstance(infos, np.ndarray) else infos
