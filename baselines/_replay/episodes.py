"""Where a table's rows are in their episodes, and choosing new goals from those (arXiv:1707.01495)."""

from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np

from baselines._replay.table import Column, Table

GoalStrategy: TypeAlias = Literal["future", "final", "episode", "none"]


def choose_goals(
    rng: np.random.Generator, strategy: GoalStrategy, replay_k: float, before: np.ndarray, after: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Which transitions get a new goal, and for those, how many steps away the transition is that achieved it.

    `before` and `after` count the other transitions of each one's episode. `replay_k` new goals come for each old one.
    """
    share = 0 if strategy == "none" else replay_k / (replay_k + 1)
    is_relabelled = rng.random(len(after)) < share
    before, after = before[is_relabelled], after[is_relabelled]
    if strategy == "final":
        return is_relabelled, after
    return is_relabelled, rng.integers(-before if strategy == "episode" else 0, after, endpoint=True)


class EpisodePlaces:
    """Fills the `COLUMNS` of a table to which each step adds a row for each env. `places` is its state."""

    COLUMNS: ClassVar[dict[str, Column]] = {"place": Column((), np.int64), "length": Column((), np.int64)}
    """The length is 0 while the episode goes on."""

    def __init__(self, table: Table, num_envs: int) -> None:
        self._table, self._num_envs = table, num_envs
        self.places = np.zeros(num_envs, np.int64)

    def next_rows(self) -> dict[str, Any]:
        return {"place": self.places, "length": 0}

    def advance(self, is_last: Any) -> None:
        """Call it once the table has those rows."""
        self.places += 1
        for index in np.flatnonzero(is_last).tolist():
            self._end_episode(index)

    def end_all(self) -> None:
        for index in range(self._num_envs):
            self._end_episode(index)

    def rebuild(self, is_last: np.ndarray) -> None:
        """For a table that was filled from its first slot, and in which each env's newest step is an end."""
        is_last = is_last.reshape(-1, self._num_envs)
        steps = np.arange(len(is_last))[:, None]
        first = np.maximum.accumulate(np.where(np.roll(is_last, 1, axis=0), steps, 0))
        last = np.minimum.accumulate(np.where(is_last, steps, len(is_last))[::-1])[::-1]
        self._table["place"][: is_last.size] = (steps - first).ravel()
        self._table["length"][: is_last.size] = (last - first + 1).ravel()

    def goal_slots(
        self, rng: np.random.Generator, strategy: GoalStrategy, replay_k: float, slots: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Which of `slots` get a new goal, and for those, the slot of the step that achieved it.

        While an episode goes on, its latest step counts as the last.
        """
        table, stride = self._table, self._num_envs
        ages, place, length = table.rows_after(slots), table["place"].take(slots), table["length"].take(slots)
        before = np.minimum(place, (len(table) - 1 - ages) // stride)  # the start may be overwritten
        after = np.where(length > 0, length - 1 - place, ages // stride)
        is_relabelled, steps = choose_goals(rng, strategy, replay_k, before, after)
        return is_relabelled, (slots[is_relabelled] + steps * stride) % table.capacity

    def _end_episode(self, index: int) -> None:
        table, length = self._table, self.places[index]
        ages = np.arange(self._num_envs - 1 - index, min(length * self._num_envs, len(table)), self._num_envs)
        table["length"][(table.added - 1 - ages) % table.capacity] = length
        self.places[index] = 0
