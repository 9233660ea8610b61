"""The .npz file that `baselines record` writes. docs/files.md describes it."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from baselines._arguments import PathLike
from baselines._demos.demonstrations import Demonstrations
from baselines._demos.episodes import as_columns
from baselines._errors import UsageError
from baselines._storage.atomic import replacing

FORMAT_VERSION = 1
_NEEDED = ("observations", "actions", "rewards", "next_observations", "terminals", "timeouts")
NAMES = (*_NEEDED, "format_version", "env_id")


def write(path: PathLike, demos: Demonstrations) -> None:
    is_last = np.zeros(len(demos), bool)
    is_last[demos.lengths.cumsum() - 1] = True
    columns = {name: getattr(demos, name) for name in _NEEDED[:-1]} | {"timeouts": is_last & ~demos.terminals}
    arrays: dict[str, Any] = dict(_flattened(columns))
    with replacing(path) as scratch, open(scratch, "wb") as file:  # given a name, NumPy would add .npz to it
        np.savez_compressed(file, format_version=FORMAT_VERSION, env_id=demos.env_id or "", **arrays)


def from_arrays(arrays: Mapping[str, Any], source: str) -> Demonstrations:
    version = np.ravel(arrays.get("format_version", FORMAT_VERSION)).tolist()
    if version != [FORMAT_VERSION]:
        raise UsageError(
            f"{source} has the format version {version}, which this release can't read. Upgrade baselines."
        )
    columns = _nested({name: array for name, array in arrays.items() if name.partition("/")[0] in _NEEDED}, source)
    if missing := [name for name in _NEEDED if name not in columns]:
        raise UsageError(
            f"{source} has no {' or '.join(missing)}. Give {', '.join(_NEEDED)}, with a row for each step."
        )
    if nested := [name for name in _NEEDED if isinstance(columns[name], dict) and "observations" not in name]:
        raise UsageError(f"{source} has {nested[0]} in several parts. Give one array, with a row for each step.")
    actions = columns["actions"]
    rewards, terminals, timeouts = (np.ravel(columns[name]) for name in ("rewards", "terminals", "timeouts"))
    if not len(rewards) == len(terminals) == len(timeouts) == len(actions):
        raise UsageError(
            f"{source} has {len(actions)} actions, {len(rewards)} rewards, {len(terminals)} terminals and "
            f"{len(timeouts)} timeouts. Give one of each for each step."
        )
    if not np.isin([terminals, timeouts], (0, 1)).all():
        raise UsageError(f"{source} has terminals or timeouts other than 0 and 1. Store them as booleans.")
    ends = np.union1d(np.flatnonzero(np.logical_or(terminals, timeouts)) + 1, [0, len(actions)])
    return Demonstrations(
        source=source,
        observations=columns["observations"],
        actions=actions,
        next_observations=columns["next_observations"],
        rewards=rewards,
        terminals=terminals.astype(bool),
        lengths=np.diff(ends),
        returns=np.add.reduceat(rewards.astype(np.float64), ends[:-1]),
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
