"""The numbers in an env's infos: successes, and the recent means of `info_keywords`."""

import copy
import math
import reprlib
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from baselines._errors import suggest
from baselines._mpi.communicator import Communicator
from baselines._storage.state_file import State
from baselines.common.vec_env._base import ONLY_RESET

RECENT_STEPS, FEWEST_VALUES = 1000, 100
_ADDED_BY_US = {"episode", "terminal_observation", "TimeLimit.truncated", ONLY_RESET}


def success_in(info: Mapping[str, Any]) -> Any:
    """None where the env doesn't say. The maze envs of gymnasium-robotics use the second name."""
    return info.get("is_success", info.get("success"))


def is_success(info: Mapping[str, Any]) -> bool | None:
    """None unless the env says so with one number or boolean."""
    number = as_number(success_in(info))
    return None if number is None else number > 0


def as_number(value: Any) -> float | None:
    if isinstance(value, float | int | np.bool_ | Real):
        return float(value)
    if hasattr(value, "__array__") and (array := np.asarray(value)).size == 1 and array.dtype.kind in "biuf":
        return float(array.item())
    return None


def fits_checkpoint(value: Any) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and fits_checkpoint(item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return all(map(fits_checkpoint, value))
    is_numeric = isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf"
    return is_numeric or value is None or isinstance(value, str | int | float)


def storable_part(info: Mapping[str, Any], keeps_dtypes: bool = False) -> dict[str, Any]:
    """Without the last observation, which may be large, and objects that may not reach a file or another rank.

    With `keeps_dtypes`, NumPy's scalars become arrays, since a file would give them back as Python's numbers.
    """
    kept: dict[str, Any] = {}
    for key, value in info.items():
        if not isinstance(key, str) or key == "terminal_observation":
            continue
        if isinstance(value, Mapping):
            kept[key] = storable_part(value, keeps_dtypes)
        elif fits_checkpoint(value):
            kept[key] = np.array(value) if keeps_dtypes and isinstance(value, np.generic) else copy.deepcopy(value)
    return kept


class InfoSums:
    """Adds up the values of some keys, step by step."""

    def __init__(self, keys: Sequence[str], notes_names: bool = True) -> None:
        self.names: set[str] | None = set() if notes_names else None
        """All keys that the infos had, for a suggestion."""
        self.totals, self.counts = dict.fromkeys(keys, 0.0), dict.fromkeys(keys, 0)
        self.at_ends: list[tuple[int, str, float]] = []
        """(step, key, value) for the values on an episode's last step."""
        self.faults: dict[str, str] = {}
        """For a key whose value was no number, what it was."""

    def add(self, info: Mapping[str, Any], is_last: bool = False, step: int = 0) -> None:
        if self.names is not None:
            self.names.update(_keys_in(info))
        for key in self.totals:
            if (value := _value_in(info, key)) is None:
                continue
            if (number := as_number(value)) is None:
                self.faults[key] = self.faults.get(key) or _describe(key, value)
                continue
            self.totals[key] += number
            self.counts[key] += 1
            if is_last:
                self.at_ends.append((step, key, number))

    def means(self) -> dict[str, float]:
        return {key: self.totals[key] / count if count else math.nan for key, count in self.counts.items()}


class _Window:
    """The recent values of one key."""

    def __init__(self, episodes: int) -> None:
        self.at_ends: deque[float] = deque(maxlen=episodes)
        self.comes_with_steps = False
        self._updates: deque[Sequence[Any]] = deque()
        """(the run's steps at its end, sum, count) for each update that had the key."""
        self._count = 0

    def add(self, steps: int, total: float, count: int) -> None:
        updates = self._updates
        if count:
            updates.append((steps, total, count))
            self._count += count
        while updates and updates[0][0] <= steps - RECENT_STEPS and self._count - updates[0][2] >= FEWEST_VALUES:
            self._count -= updates.popleft()[2]

    @property
    def mean(self) -> float:
        if self.comes_with_steps:
            return sum([update[1] for update in self._updates]) / self._count
        return sum(self.at_ends) / len(self.at_ends) if self.at_ends else math.nan

    def get_state(self) -> State:
        return {"at_ends": list(self.at_ends), "updates": list(self._updates), "with_steps": self.comes_with_steps}

    def set_state(self, state: State) -> None:
        self.at_ends.extend(state["at_ends"])
        self._updates, self.comes_with_steps = deque(state["updates"]), state["with_steps"]
        self._count = sum(count for *_, count in self._updates)


class InfoMeans:
    """The keys `info/<key>`, over all ranks. They don't depend on when rows are written."""

    def __init__(self, keys: Sequence[str], communicator: Communicator, episodes: int) -> None:
        self.keys, self._communicator = keys, communicator
        self._windows = {key: _Window(episodes) for key in keys}
        self._sums, self._step = InfoSums(keys), 0
        self._awaited = set(keys)
        """Those that have neither had a number nor been complained of."""
        self._faulty: set[str] = set()
        self._others: set[str] = set()
        """The keys that did appear, while one is awaited."""

    def watch(self, dones: Any, infos: Sequence[Mapping[str, Any]]) -> None:
        """Take in a step of this rank's envs."""
        self._step += 1
        for info, is_last in zip(infos, dones, strict=True):
            self._sums.add(info, is_last, self._step)

    def merge(self, steps: int, has_seen_all: bool) -> list[str]:
        """All ranks call it after an update. It gives warnings, of missing keys only if it `has_seen_all`."""
        everyone = self._communicator.gather(self._sums)
        at_ends = sorted((entry for sums in everyone for entry in sums.at_ends), key=lambda entry: entry[0])
        for key, window in self._windows.items():
            last, count = [x for _, name, x in at_ends if name == key], sum(sums.counts[key] for sums in everyone)
            window.at_ends.extend(last)
            window.comes_with_steps |= count > len(last)
            window.add(steps, sum(sums.totals[key] for sums in everyone), count)
        warnings = self.warnings(everyone, has_seen_all)
        self._sums, self._step = InfoSums(self.keys, notes_names=bool(self._awaited)), 0
        return warnings

    def row(self) -> dict[str, float]:
        return {f"info/{key}": window.mean for key, window in self._windows.items()}

    def get_state(self) -> State:
        return {key: window.get_state() for key, window in self._windows.items()}

    def set_state(self, state: State) -> None:
        """A resume may ask for other keys."""
        for key in self._windows.keys() & state.keys():
            self._windows[key].set_state(state[key])
            if state[key]["updates"]:
                self._awaited.discard(key)

    def warnings(self, everyone: Sequence[InfoSums], has_seen_all: bool) -> list[str]:
        """Of keys that are missing or are no numbers, each once."""
        faults = {key: fault for sums in everyone for key, fault in sums.faults.items()}
        for sums in everyone if self._awaited else ():
            self._awaited -= {key for key, count in sums.counts.items() if count}
            self._others |= sums.names or set()
        lines = [
            f"Warning: info_keywords takes numbers, but info[{key!r}] is {fault} Such values are left out."
            for key, fault in faults.items()
            if key not in self._faulty
        ]
        self._faulty |= faults.keys()
        self._awaited -= faults.keys()
        if has_seen_all and self._awaited:
            others = self._others - _ADDED_BY_US
            listed = f"The infos had: {', '.join(sorted(others)[:20])}." if others else "They had no other keys."
            lines += [
                f"Warning: info_keywords has {key!r}, but no step's info has had it so far. "
                f"{suggest(key, others - {key}, listed)} Training goes on, and logs the key if it comes."
                for key in sorted(self._awaited)
            ]
            self._awaited.clear()
        return lines


def _value_in(info: Mapping[str, Any], key: str) -> Any:
    """`a.b` also names info["a"]["b"]."""
    if key in info or "." not in key:
        return info.get(key)
    outer, _, inner = key.partition(".")
    return _value_in(info[outer], inner) if isinstance(info.get(outer), Mapping) else None


def _keys_in(info: Mapping[str, Any]) -> Iterator[str]:
    for key, value in info.items():
        if isinstance(value, dict) and key not in _ADDED_BY_US:
            yield from (f"{key}.{inner}" for inner in _keys_in(value))
        else:
            yield str(key)


def _describe(key: str, value: Any) -> str:
    if isinstance(value, Mapping):
        return f"a dict. Name one of its entries, as in {key}.{next(iter(value), 'name')}."
    kind = f"an array of shape {value.shape}" if isinstance(value, np.ndarray) else reprlib.repr(value)
    return f"{kind}. Let the env or a wrapper give each number a key of its own."
