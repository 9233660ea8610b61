"""Replay buffers for training loops of your own. They draw from `np.random`."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from baselines import kit

__all__ = ["PrioritizedReplayBuffer", "ReplayBuffer"]

_FIELDS = ("obs_t", "action", "reward", "obs_tp1", "done")
# The store's own columns have fixed types, so all but the images goes into further ones.
_UNUSED = {"actions": 0, "rewards": 0, "is_terminal": False, "is_last": True}


class ReplayBuffer:
    """The last `size` transitions. The first one fixes the shapes, and byte images hold each frame once."""

    def __init__(self, size: int) -> None:
        self._size: int = kit.conform("size", size, kit.Count)
        self._alpha: float | None = None
        self._store: Any = None

    def __len__(self) -> int:
        return 0 if self._store is None else len(self._store)

    def add(self, obs_t: Any, action: Any, reward: Any, obs_tp1: Any, done: Any) -> None:
        """Store a copy. Each value is a number, something like an array, or a dict or tuple of those."""
        transition = dict(zip(_FIELDS, (obs_t, action, reward, obs_tp1, done), strict=True))
        arrays = {name: array for field, value in transition.items() for name, array in _arrays(field, value)}
        if self._store is None:
            self._make_store(transition, arrays)
        self._check(arrays)
        images = {side: _joined([arrays.pop(name) for name in names]) for side, names in self._images.items()}
        columns = self._store.table.columns
        for name, array in arrays.items():
            if not np.can_cast(array.dtype, columns[name].dtype):  # such as a reward of 0.5 after one of 0
                columns[name] = columns[name].astype(np.result_type(array, columns[name]))
        self._store.add(**_UNUSED, **images, **{name: array[None] for name, array in arrays.items()})

    def sample(self, batch_size: int) -> tuple[Any, ...]:
        """(obs_t, action, reward, obs_tp1, done), drawn with replacement. A dict comes as a dict of batches."""
        rows = self._rows(batch_size)
        return self._transitions(np.random.randint(len(self), size=rows))

    def _make_store(self, transition: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        def is_image(name: str) -> bool:
            first, second = arrays[name], arrays.get(name.replace("obs_t", "obs_tp1", 1))
            is_pair = second is not None and (first.shape, first.dtype) == (second.shape, second.dtype)
            return is_pair and kit.ObsLayout(first.shape, first.dtype).is_image

        names = [name for name, _ in _arrays("obs_t", transition["obs_t"]) if is_image(name)]
        self._images = {"obs": names, "next_obs": [name.replace("obs_t", "obs_tp1", 1) for name in names]}
        self._pooled = {name for of_side in self._images.values() for name in of_side}
        shapes = [arrays[name].shape for name in names]
        layout = kit.ObsLayout((sum(map(math.prod, shapes)),), np.uint8, shapes)
        extras = {
            name: kit.Column(array.shape, array.dtype) for name, array in arrays.items() if name not in self._pooled
        }
        kit.check_room_for_replay(self._size, kit.Replay.bytes_per_step(layout, kit.Column(), extras))
        self._shapes = {name: array.shape for name, array in arrays.items()}
        self._nestings = [_nesting(field, value) for field, value in transition.items()]
        self._store = kit.Replay(self._size, 1, layout, kit.Column(), extras, self._alpha)

    def _check(self, arrays: dict[str, np.ndarray]) -> None:
        shapes = {name: array.shape for name, array in arrays.items()}
        for name in () if shapes == self._shapes else (*self._shapes, *shapes):
            if shapes.get(name) != self._shapes.get(name):
                raise kit.UsageError(
                    f"The shape of {name} is {shapes.get(name, 'absent')} here and {self._shapes.get(name, 'absent')} "
                    "in the buffer's first transition. Give all transitions the same shapes."
                )
        for name in self._pooled:
            if arrays[name].dtype != np.uint8:
                raise kit.UsageError(f"{name} is {arrays[name].dtype}, and the buffer holds byte images. Give uint8.")

    def _rows(self, batch_size: int) -> int:
        if self._store is None:
            raise kit.UsageError("The buffer is empty. Add a transition before sampling.")
        return kit.conform("batch_size", batch_size, kit.Count)

    def _transitions(self, slots: np.ndarray) -> tuple[Any, ...]:
        batches = {name: self._store.table[name][slots] for name in self._shapes.keys() - self._pooled}
        for side, names in self._images.items():
            rows, end = self._store.obs(slots, side), 0
            for name in names:
                start, end = end, end + math.prod(self._shapes[name])
                batches[name] = rows[:, start:end].reshape(len(slots), *self._shapes[name])
        return tuple(_filled(nesting, batches) for nesting in self._nestings)


class PrioritizedReplayBuffer(ReplayBuffer):
    """Draws in proportion to priority to the power `alpha`. A new transition gets the highest priority so far."""

    def __init__(self, size: int, alpha: float) -> None:
        super().__init__(size)
        self._alpha = kit.conform("alpha", alpha, kit.NonNegative)

    def sample(self, batch_size: int, beta: float) -> tuple[Any, ...]:  # type: ignore[override]
        """The five batches of `ReplayBuffer.sample`, importance weights to the power `beta`, and the indices."""
        fractions = np.random.random(self._rows(batch_size))
        slots, weights = self._store.priorities.draw(fractions, kit.conform("beta", beta, kit.NonNegative))
        return *self._transitions(slots), weights, slots

    def update_priorities(self, idxes: ArrayLike, priorities: ArrayLike) -> None:
        """For indices that `sample` gave."""
        slots, values = np.ravel(idxes), np.ravel(priorities).astype(np.float64)
        if len(slots) != len(values):
            raise kit.UsageError(
                f"Got {len(slots)} indices and {len(values)} priorities. Give a priority for each index."
            )
        if not len(slots):
            return
        if slots.dtype.kind not in "iu" or slots.min() < 0 or slots.max() >= len(self):
            raise kit.UsageError(
                f"idxes must be whole numbers from 0 to below {len(self)}. Pass those that sample gave."
            )
        for value in values[~(np.isfinite(values) & (values > 0))][:1]:
            raise kit.UsageError(f"A priority is {value}. Give finite ones above 0, such as abs(error) + 1e-6.")
        self._store.priorities.update(slots, values)


def _parts(value: Any) -> Mapping[Any, Any] | None:
    """None for what is one array, which a tuple of numbers is."""
    if isinstance(value, tuple) and not all(map(np.isscalar, value)):
        return dict(enumerate(value))
    return value if isinstance(value, Mapping) else None


def _arrays(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    if (parts := _parts(value)) is None:
        yield name, np.asarray(value)
    else:
        for key, part in parts.items():
            yield from _arrays(f"{name}[{key!r}]", part)


def _nesting(name: str, value: Any) -> Any:
    """`value` with the name that `_arrays` gives in each array's place."""
    if (parts := _parts(value)) is None:
        return name
    nested = {key: _nesting(f"{name}[{key!r}]", part) for key, part in parts.items()}
    return tuple(nested.values()) if isinstance(value, tuple) else nested


def _filled(nesting: Any, batches: dict[str, np.ndarray]) -> Any:
    if isinstance(nesting, dict):
        return {key: _filled(part, batches) for key, part in nesting.items()}
    return batches[nesting] if isinstance(nesting, str) else tuple(_filled(part, batches) for part in nesting)


def _joined(images: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.zeros(0, np.uint8), *map(np.ravel, images)])[None]
