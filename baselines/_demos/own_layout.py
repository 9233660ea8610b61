"""The .npz file that `baselines record` writes. docs/reference/files.md describes it."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from baselines._arguments import PathLike
from baselines._demos.demonstrations import Demonstrations
from baselines._demos.episodes import as_columns, length_of
from baselines._demos.sizes import Declared
from baselines._errors import UsageError
from baselines._storage.atomic import replacing

FORMAT_VERSION = 1
_STEP_VALUES = ("observations", "actions", "next_observations", "rewards")
_FLAGS = ("terminals", "timeouts", "episode_ends")
_BY_STEP = (*_STEP_VALUES, *_FLAGS)
NAMES = (*_BY_STEP, "format_version", "env_id")


def write(path: PathLike, demos: Demonstrations) -> None:
    columns = {name: getattr(demos, name) for name in (*_STEP_VALUES, "terminals")}
    columns |= {"timeouts": demos.is_last() & ~demos.terminals, "episode_ends": demos.is_last()}
    arrays: dict[str, Any] = dict(_flattened(columns))
    with replacing(path) as scratch, open(scratch, "wb") as file:  # given a name, NumPy would add .npz to it
        np.savez_compressed(file, format_version=FORMAT_VERSION, env_id=demos.env_id or "", **arrays)


def declared(arrays: Mapping[str, np.ndarray]) -> Declared:
    """From the arrays' shapes and dtypes alone."""
    rows = [
        length_of(array) if "observations" in name or name == "actions" else array.size
        for name, array in arrays.items()
    ]
    return Declared(max(rows, default=0), np.size(arrays.get("actions", ())), sum(a.nbytes for a in arrays.values()))


def from_arrays(arrays: Mapping[str, Any], source: str) -> Demonstrations:
    version = np.ravel(arrays.get("format_version", FORMAT_VERSION)).tolist()
    if version != [FORMAT_VERSION]:
        raise UsageError(
            f"{source} has the format version {version}, which this release can't read. Upgrade baselines."
        )
    columns = _nested({name: array for name, array in arrays.items() if name.partition("/")[0] in _BY_STEP}, source)
    if missing := [name for name in ("observations", "actions") if name not in columns]:
        raise UsageError(f"{source} has no {' or '.join(missing)}. Give both, with a row for each step.")
    if nested := [name for name, column in columns.items() if isinstance(column, dict) and "observations" not in name]:
        raise UsageError(f"{source} has {nested[0]} in several parts. Give one array, with a row for each step.")
    steps = len(columns["actions"])
    numbers = {name: np.ravel(columns[name]) for name in ("rewards", *_FLAGS) if name in columns}
    for name, array in numbers.items():
        if len(array) != steps:
            raise UsageError(f"{source} has {steps} actions, {len(array)} {name}. Give one of each for each step.")
        if name in _FLAGS and not np.isin(array, (0, 1)).all():
            raise UsageError(f"{source} has {name} other than 0 and 1. Store them as booleans.")

    is_last = numbers.get("episode_ends", np.logical_or(numbers.get("terminals", 0), numbers.get("timeouts", 0)))
    ends, rewards = np.union1d(np.flatnonzero(is_last) + 1, [0, steps]), numbers.get("rewards")
    tells_how_they_ended = "terminals" in numbers and "timeouts" in numbers
    return Demonstrations(
        source=source,
        observations=columns["observations"],
        actions=columns["actions"],
        next_observations=columns.get("next_observations"),
        rewards=rewards,
        terminals=numbers["terminals"].astype(bool) if tells_how_they_ended else None,
        lengths=np.diff(ends),
        returns=None if rewards is None else np.add.reduceat(rewards.astype(np.float64), ends[:-1]),
        has_episodes=bool(numbers.keys() & _FLAGS),
        env_id=str(arrays.get("env_id", "")) or None,
    )


def _flattened(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for key, part in tree.items():
        name = prefix + key.replace("%", "%25").replace("/", "%2F")
        yield from _flattened(part, f"{name}/") if isinstance(part, Mapping) else [(name, part)]


def _nested(arrays: Mapping[str, Any], source: str) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for name, array in arrays.items():
        if any(other.startswith(f"{name}/") for other in arrays):
            raise UsageError(f"{source} has {name} both whole and in parts. Keep one of the two.")
        *parents, last = (key.replace("%2F", "/").replace("%25", "%") for key in name.split("/"))
        place = tree
        for key in parents:
            place = place.setdefault(key, {})
        place[last] = as_columns(array, f"{name} in {source}")
    return tree
