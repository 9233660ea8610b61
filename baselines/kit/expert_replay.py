"""Demonstrations in every batch of a replay."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from baselines._arguments import Count, Range, options_of
from baselines._errors import UsageError
from baselines._storage.state_file import State
from baselines.kit.demonstrations import ExpertPath
from baselines.kit.replay import Replay, Transitions


@dataclass(frozen=True, kw_only=True)
class ExpertOptions:
    """For every algorithm that draws batches of transitions from `Run.replay`.

    Args:
        expert_path: Demonstrations to mix into every batch: a file from baselines record, a Minari dataset's folder or
            id, or a list of those.
        expert_share: The share of each batch that comes from them.
        expert_episodes: How many episodes to take from the start of each file. By default all.
    """

    expert_path: ExpertPath | None = None
    expert_share: Annotated[float, Range("above 0 and at most 1", lambda x: 0 < x <= 1)] = 0.25
    expert_episodes: Count | None = None


EXPERT_OPTIONS = options_of(ExpertOptions)


def expert_rows(share: float, batch_size: int) -> int:
    if (rows := round(share * batch_size)) < 1:
        raise UsageError(
            f"expert_share={share:g} gives the demonstrations no place among the {batch_size} transitions that a batch "
            "draws from the replay. Raise it, or draw more."
        )
    return rows


class ExpertReplay:
    """Stands for the replay `own`, but the first `share` of each batch that is drawn comes from `demonstrations`.

    Their slots follow those of `own`, and all methods that take slots take both kinds. Everything else, such as
    `table`, `add` and `len()`, is `own`'s. `begin` is called whenever the envs start anew.
    """

    def __init__(self, own: Replay, demonstrations: Replay, share: float, begin: Callable[[], None]) -> None:
        self._own, self.demonstrations, self._share, self._begin = own, demonstrations, share, begin
        self._first = own.table.capacity
        self.priorities = own.priorities and _Priorities(own.priorities, demonstrations.priorities, self._first)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_own"), name)

    def __len__(self) -> int:
        return len(self._own)

    def begin(self, obs: Any = None) -> None:
        self._own.begin(obs)
        self._begin()

    def uniform_slots(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        slots = [first + store.uniform_slots(rng, part) for store, first, part in self._parts(shape)]
        return np.concatenate(slots, axis=-1)

    def sample(
        self, rng: np.random.Generator, shape: tuple[int, ...], gamma: float, n_step: int | None = 1
    ) -> Transitions:
        return self.transitions(self.uniform_slots(rng, shape), gamma, n_step or self._own.suitable_n_step())

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...], beta: float = 1) -> tuple[np.ndarray, Any]:
        """Priorities choose within each store, and the weights undo only that, so the share holds in the loss too."""
        if self.priorities is None:
            return self.uniform_slots(rng, shape), None
        slots, weights, largest = [], [], []
        for store, first, part in self._parts(shape):
            own_slots, own_weights = store.draw(rng, part, beta)
            largest.append(store.priorities.largest_weight(len(store), beta))
            slots.append(first + own_slots)
            weights.append(own_weights * np.float64(largest[-1]))
        return np.concatenate(slots, axis=-1), (np.concatenate(weights, axis=-1) / max(largest)).astype(np.float32)

    def transitions(self, slots: np.ndarray, gamma: float, n_step: int = 1) -> Transitions:
        return Transitions(*self._gather(slots, lambda store, own: store.transitions(own, gamma, n_step)))

    def returns(self, slots: np.ndarray, gamma: float, n_step: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        returns, discounts, last_slots = self._gather(slots, lambda store, own: store.returns(own, gamma, n_step))
        return returns, discounts, last_slots + self._firsts(slots)

    def rewards(self, slots: np.ndarray) -> np.ndarray:
        return self._gather(slots, lambda store, own: [store.rewards(own)])[0]

    def following(self, slots: np.ndarray, length: int) -> np.ndarray:
        return (
            self._gather(slots, lambda store, own: [store.following(own, length)])[0] + self._firsts(slots)[..., None]
        )

    def window_ends(self, slots: np.ndarray, n_step: int) -> tuple[np.ndarray, np.ndarray]:
        last_slots, counts = self._gather(slots, lambda store, own: store.window_ends(own, n_step))
        return last_slots + self._firsts(slots), counts

    def obs(self, slots: np.ndarray, side: str = "obs") -> np.ndarray:
        return self._gather(slots, lambda store, own: [store.obs(own, side)])[0]

    def get_state(self) -> State:
        """The demonstrations themselves are read again."""
        priorities = self.demonstrations.priorities
        return self._own.get_state() | {"expert_priorities": priorities and priorities.get_state()}

    def set_state(self, state: State) -> None:
        self._own.set_state(state)
        if self.priorities is not None:
            self.demonstrations.priorities.set_state(state["expert_priorities"])

    def _parts(self, shape: tuple[int, ...]) -> list[tuple[Replay, int, tuple[int, ...]]]:
        """Each store that has rows in a batch, its first slot, and the shape of its part."""
        shown = expert_rows(self._share, shape[-1])
        parts = (self.demonstrations, self._first, shown), (self._own, 0, shape[-1] - shown)
        return [(store, first, (*shape[:-1], rows)) for store, first, rows in parts if rows]

    def _firsts(self, slots: np.ndarray) -> np.ndarray:
        return self._first * (slots >= self._first)

    def _gather(self, slots: np.ndarray, read: Callable[[Replay, np.ndarray], Sequence[Any]]) -> list[Any]:
        """The columns that `read` gives for each store's own slots, in the order of `slots`."""
        is_shown = slots >= self._first
        if not is_shown.any():
            return list(read(self._own, slots))
        if is_shown.all():
            return list(read(self.demonstrations, slots - self._first))

        def merged(shown: np.ndarray, own: np.ndarray) -> np.ndarray:
            column = np.empty((*slots.shape, *own.shape[1:]), own.dtype)
            column[is_shown], column[~is_shown] = shown, own
            return column

        parts = read(self.demonstrations, slots[is_shown] - self._first), read(self._own, slots[~is_shown])
        return [None if own is None else merged(shown, own) for shown, own in zip(*parts, strict=True)]


class _Priorities:
    def __init__(self, own: Any, of_demonstrations: Any, first: int) -> None:
        self._own, self._of_demonstrations, self._first = own, of_demonstrations, first

    def update(self, slots: np.ndarray, priorities: np.ndarray) -> None:
        is_shown = slots >= self._first
        for part, first, rows in ((self._of_demonstrations, self._first, is_shown), (self._own, 0, ~is_shown)):
            if rows.any():
                part.update(slots[rows] - first, priorities[rows])
