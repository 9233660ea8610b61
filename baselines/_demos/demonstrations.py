"""Recorded episodes as columns, whichever file they came from."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from baselines._demos.sizes import ADVICE
from baselines._errors import UsageError
from baselines._memory import check_memory

_NUMBERS_AT_ONCE = 2**23
_BY_STEP = ("observations", "actions", "next_observations", "rewards", "terminals", "infos")


def map_arrays(function: Callable[..., Any], first: Any, *others: Any) -> Any:
    """`function` of the matching arrays in nested dicts, nested likewise."""
    if isinstance(first, Mapping):
        if not all(isinstance(other, Mapping) and other.keys() == first.keys() for other in others):
            raise ValueError("their keys differ")
        return {key: map_arrays(function, first[key], *(other[key] for other in others)) for key in first}
    return function(first, *others)


def arrays_in(tree: Any) -> list[np.ndarray]:
    found: list[np.ndarray] = []
    map_arrays(found.append, tree)
    return found


def rows_of(tree: Any, rows: Any) -> Any:
    return None if tree is None else map_arrays(lambda array: array[rows], tree)


def pieces_of(tree: Any) -> list[slice]:
    """Slices that cover the rows, each so small that converting it takes little memory."""
    arrays = arrays_in(tree)
    rows = max(map(len, arrays), default=0)
    step = max(1, _NUMBERS_AT_ONCE * rows // max(1, sum(array.size for array in arrays)))
    return [slice(first, first + step) for first in range(0, rows, step)]


@dataclass(frozen=True, kw_only=True)
class Demonstrations:
    """A row for each step, episode after episode. What the file doesn't tell is None.

    The observations of a Dict or Tuple are nested dicts of arrays, in which a Tuple's parts are named 0, 1, ...
    """

    source: str
    """For messages."""
    observations: Any
    actions: np.ndarray
    lengths: np.ndarray
    """Of the episodes."""
    returns: Any = None
    """Of the episodes."""
    next_observations: Any = None
    rewards: Any = None
    terminals: Any = None
    """Whether the step ended its episode, other than by a time-out."""
    infos: Any = None
    env_id: str | None = None
    whole_episodes: int | None = None
    """In the layout of Stable-Baselines 2, how many episodes are known to have reached their ends."""
    has_episodes: bool = True
    """False for a file that marks no ends. Its steps count as one episode, and may be in any order."""
    observation_space: Any = None
    action_space: Any = None

    def __post_init__(self) -> None:
        if not len(self.actions):
            raise _no_episodes(self.source)
        for name in _BY_STEP:
            for array in [] if getattr(self, name) is None else arrays_in(getattr(self, name)):
                self._check_column(name, array)

    def __len__(self) -> int:
        return len(self.actions)

    def is_last(self) -> np.ndarray:
        """Whether each step is its episode's last. A lost life is terminal without being that."""
        is_last = np.zeros(len(self), bool)
        is_last[self.lengths.cumsum() - 1] = True
        return is_last

    def first_episodes(self, count: int) -> "Demonstrations":
        steps = slice(self.lengths[:count].sum())
        columns = {name: rows_of(getattr(self, name), steps) for name in _BY_STEP}
        returns = rows_of(self.returns, slice(count))
        return dataclasses.replace(self, lengths=self.lengths[:count], returns=returns, **columns)

    def _check_column(self, name: str, array: np.ndarray) -> None:
        if array.shape[:1] != (len(self),):
            raise UsageError(
                f"{self.source} has {len(self)} actions, and {name} of shape {array.shape}. Give one for each step."
            )
        if name == "infos":
            return
        if array.dtype.kind not in "biuf":
            raise UsageError(f"{self.source} has {name} that are not numbers. Store those that the env gives.")
        # Networks work in 32 bits, where a larger number is an infinity too.
        for rows in pieces_of(array) if array.dtype.kind == "f" else ():
            is_sound = np.abs(array[rows]) <= np.finfo(np.float32).max
            if is_sound.all():
                continue
            episode = np.searchsorted(self.lengths.cumsum(), rows.start + np.argwhere(~is_sound)[0, 0], "right")
            place = self.source if len(self.lengths) == 1 else f"Episode {episode} of {self.source}"
            raise UsageError(f"{place} holds a NaN or an infinity in its {name}. Leave that episode out.")


def joined(parts: Sequence[Demonstrations], source: str) -> Demonstrations:
    """One after the other. A column that any of them lacks is dropped."""
    if len(parts) == 1:
        return dataclasses.replace(parts[0], source=source)
    if not parts:
        raise _no_episodes(source)
    held = [array for part in parts for name in _BY_STEP for array in arrays_in(getattr(part, name))]
    check_memory(2 * sum(array.nbytes for array in held if array is not None), f"Joining {source}", ADVICE)
    columns: dict[str, Any] = {}
    for name in (*_BY_STEP, "lengths", "returns"):
        values = [getattr(part, name) for part in parts]
        try:
            if not any(value is None for value in values):
                columns[name] = map_arrays(lambda *arrays: np.concatenate(arrays), *values)
        except ValueError as error:
            raise UsageError(
                f"The episodes of {source} have {name} of different shapes ({error}). Record all on one env."
            ) from error
    return Demonstrations(source=source, env_id=parts[0].env_id, **columns)


def _no_episodes(source: str) -> UsageError:
    return UsageError(f"{source} holds no episodes. Record some with baselines record.")
