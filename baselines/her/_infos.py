"""Keeping each step's own info for compute_reward: its numbers as columns, and all else as its form."""

import json
import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

_LARGEST = 256
_NOT_THE_ENVS_OWN = ("terminal_observation", "TimeLimit.truncated", "episode")

Infos: TypeAlias = list[tuple[np.ndarray, dict[Any, Any]]]
"""Row numbers whose infos have one form, and that info with a row for each in place of its numbers."""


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

    groups: dict[str, list[int]] = {}
    for row, form in enumerate(forms):
        groups.setdefault(form, []).append(row)
    return [(np.array(rows), build(json.loads(form), np.array(rows))) for form, rows in groups.items()]


def as_infos(info: Mapping[Any, Any]) -> Infos:
    """One step's info, as the replay would give it."""
    return infos_from(np.array([form_of(info, lambda name, value: False)]), {})


def row_of(infos: Any, row: int) -> Any:
    """One step's info, from those of one form."""
    if isinstance(infos, dict):
        return {key: row_of(value, row) for key, value in infos.items()}
    if isinstance(infos, list | tuple):
        return type(infos)(row_of(value, row) for value in infos)
    return infos[row] if isinstance(infos, np.ndarray) else infos
