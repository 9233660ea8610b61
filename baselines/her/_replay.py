"""A replay of transitions that know their place in their episode, sampled with hindsight."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from baselines._errors import NonFiniteError
from baselines._replay.room import check_room
from baselines._replay.table import Column, Table
from baselines._storage.state_file import State
from baselines.her._goals import GoalEnv
from baselines.her._infos import form_of, infos_from
from baselines.her._relabel import Strategy, choose_goals

_INFO = "info_"


class Sample(NamedTuple):
    """Observations, achieved goals, goals and actions (from -1 to 1); `_2` is after the step."""

    o: np.ndarray
    ag: np.ndarray
    g: np.ndarray
    u: np.ndarray
    o_2: np.ndarray
    ag_2: np.ndarray
    r: np.ndarray
    is_terminal: np.ndarray


class HindsightReplay:
    """Each step adds a row for each env, so the next transition of an episode is `num_envs` rows on.

    A transition can be sampled at once. While its episode goes on, the latest step counts as the last.
    """

    def __init__(
        self,
        env: GoalEnv,
        capacity: int,
        num_envs: int,
        action_size: int,
        strategy: Strategy,
        replay_k: float,
        observation: Column | None = None,
    ) -> None:
        self._env, self._num_envs, self._strategy, self._replay_k = env, num_envs, strategy, replay_k
        observation, goal = observation or Column((env.layout.observation_size,)), Column((env.layout.goal_size,))
        columns = {
            **{"o": observation, "ag": goal, "g": goal, "u": Column((action_size,)), "o_2": observation, "ag_2": goal},
            "is_terminal": Column((), bool),
            "ends_any_goal": Column((), bool),
            "place": Column((), np.int64),
            "length": Column((), np.int64),  # 0 while the episode goes on
        }
        capacity = max(capacity, num_envs)
        check_room(capacity, sum(column.row_bytes for column in columns.values()))
        self.table = Table(capacity, columns)
        self._forms = np.empty(capacity, object)
        self._places = np.zeros(num_envs, np.int64)

    def add(self, rows: Mapping[str, Any], infos: Sequence[Mapping[str, Any]], is_last: Any) -> None:
        """One step of each env. Without `ends_any_goal`, a terminal step is so only because its goal was reached."""
        self.table.add(
            self._num_envs, dict.fromkeys(self.table.columns, 0) | {**rows, "place": self._places, "length": 0}
        )
        for slot, info in zip(self.table.newest_slots(self._num_envs), infos, strict=True):
            self._forms[slot] = form_of(info, functools.partial(self._store_number, slot))
        self._places += 1
        for index in np.flatnonzero(is_last).tolist():
            self._end_episode(index)

    def end_episodes(self) -> None:
        """The next step starts new ones."""
        for index in range(self._num_envs):
            self._end_episode(index)

    def sample(self, rng: np.random.Generator, size: int, newest: int | None = None) -> Sample:
        """Uniformly drawn transitions, of all or of the `newest`, with new goals and the rewards that follow."""
        table, stride = self.table, self._num_envs
        ages = rng.integers(min(newest or len(table), len(table)), size=size)
        slots = (table.added - 1 - ages) % table.capacity
        rows = {name: column.take(slots, axis=0) for name, column in table.columns.items()}
        before = np.minimum(rows["place"], (len(table) - 1 - ages) // stride)  # the start may be overwritten
        after = np.where(rows["length"] > 0, rows["length"] - 1 - rows["place"], ages // stride)
        is_relabelled, steps = choose_goals(rng, self._strategy, self._replay_k, before, after)
        rows["g"][is_relabelled] = table["ag_2"][(slots[is_relabelled] + steps * stride) % table.capacity]

        infos = infos_from(self._forms[slots], _numbers_in(rows))
        rows["r"] = self._env.rewards(rows["ag_2"], rows["g"], infos)
        for row in np.flatnonzero(~np.isfinite(rows["r"]))[:1]:
            raise NonFiniteError(
                f"compute_reward gave {rows['r'][row]} for the achieved goal {rows['ag_2'][row]} and the goal "
                f"{rows['g'][row]}. Check the env."
            )
        if self._env.judges_termination:
            ends_this_goal = self._env.terminations(rows["ag_2"], rows["g"], infos)
        else:
            ends_this_goal = rows["is_terminal"] & ~is_relabelled
        rows["is_terminal"] = rows["ends_any_goal"] | ends_this_goal
        return Sample(*(rows[name] for name in Sample._fields))

    def get_state(self) -> State:
        forms: dict[str, int] = {}
        ids = np.array([forms.setdefault(form, len(forms)) for form in self._forms[: len(self.table)]], np.int32)
        text = np.frombuffer("\n".join(forms).encode(), np.uint8)
        return {"table": self.table.get_state(), "places": self._places.copy(), "forms": text, "form_ids": ids}

    def set_state(self, state: State) -> None:
        for name, rows in state["table"]["columns"].items():
            self._make_room_for(name, rows[0] if len(rows) else self.table[name][0])
        self.table.set_state(state["table"])
        self._places = np.array(state["places"])
        if "forms" in state:
            forms = np.array(state["forms"].tobytes().decode().split("\n"), object)
            self._forms[: len(self.table)] = forms[state["form_ids"]]
        else:  # every step of such a checkpoint has all the columns
            numbers = {name: column[0] for name, column in _numbers_in(self.table.columns).items()}
            self._forms[:] = form_of(numbers, lambda name, value: True)

    def _end_episode(self, index: int) -> None:
        table, length = self.table, self._places[index]
        ages = np.arange(self._num_envs - 1 - index, min(length * self._num_envs, len(table)), self._num_envs)
        table["length"][(table.added - 1 - ages) % table.capacity] = length
        self._places[index] = 0

    def _store_number(self, slot: int, name: str, value: np.ndarray) -> bool:
        self._make_room_for(_INFO + name, value)
        if fits := value.shape == self.table[_INFO + name].shape[1:]:
            self.table[_INFO + name][slot] = value
        return fits

    def _make_room_for(self, name: str, value: np.ndarray) -> None:
        """An info's keys and types only show as the steps come."""
        table = self.table
        if name not in table.columns:
            check_room(table.capacity, table.nbytes // table.capacity + value.nbytes)
            table.columns[name] = np.zeros((table.capacity, *value.shape), value.dtype)
        elif value.dtype != table[name].dtype and not np.can_cast(value.dtype, table[name].dtype):
            table.columns[name] = table[name].astype(np.result_type(value.dtype, table[name].dtype))


def _numbers_in(columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name.removeprefix(_INFO): values for name, values in columns.items() if name.startswith(_INFO)}
