"""A replay of transitions that know their place in their episode, sampled with hindsight."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from baselines import kit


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

    shaped_by = ("buffer_size",)

    def __init__(
        self,
        env: kit.GoalEnv,
        capacity: int,
        num_envs: int,
        action_size: int,
        strategy: kit.GoalStrategy,
        replay_k: float,
        observation: kit.Column | None = None,
    ) -> None:
        self._env, self._num_envs, self._strategy, self._replay_k = env, num_envs, strategy, replay_k
        observation = observation or kit.Column((env.layout.observation_size,))
        goal, action = kit.Column((env.layout.goal_size,)), kit.Column((action_size,))
        columns = {"o": observation, "ag": goal, "g": goal, "u": action, "o_2": observation, "ag_2": goal} | {
            "is_terminal": kit.Column((), bool),
            "ends_any_goal": kit.Column((), bool),
            **kit.EpisodePlaces.COLUMNS,
        }
        capacity = max(capacity, num_envs)
        kit.check_room_for_replay(capacity, sum(column.row_bytes for column in columns.values()))
        self.table = kit.Table(capacity, columns)
        self._infos = kit.InfoStore(self.table)
        self._episodes = kit.EpisodePlaces(self.table, num_envs)

    def add(self, rows: Mapping[str, Any], infos: Sequence[Mapping[str, Any]], is_last: Any) -> None:
        """One step of each env. Without `ends_any_goal`, a terminal step is so only because its goal was reached."""
        self.table.add(self._num_envs, dict.fromkeys(self.table.columns, 0) | {**rows, **self._episodes.next_rows()})
        self._infos.add(infos)
        self._episodes.advance(is_last)

    def begin(self, obs: Any = None) -> None:
        """Note that the envs were reset, so that the next step starts new episodes."""
        self._episodes.end_all()

    def sample(self, rng: np.random.Generator, size: int, newest: int | None = None) -> Sample:
        """Uniformly drawn transitions, of all or of the `newest`, with new goals and the rewards that follow."""
        table = self.table
        ages = rng.integers(min(newest or len(table), len(table)), size=size)
        slots = (table.added - 1 - ages) % table.capacity
        rows = {name: column.take(slots, axis=0) for name, column in table.columns.items()}
        is_relabelled, sources = self._episodes.goal_slots(rng, self._strategy, self._replay_k, slots)
        rows["g"][is_relabelled] = table["ag_2"][sources]

        infos = self._infos.at(slots)
        rows["r"] = self._env.rewards(rows["ag_2"], rows["g"], infos)
        if self._env.judges_termination:
            ends_this_goal = self._env.terminations(rows["ag_2"], rows["g"], infos)
        else:
            ends_this_goal = rows["is_terminal"] & ~is_relabelled
        rows["is_terminal"] = rows["ends_any_goal"] | ends_this_goal
        return Sample(*(rows[name] for name in Sample._fields))

    def get_state(self) -> kit.State:
        return self._infos.get_state() | {"places": self._episodes.places.copy()}

    def set_state(self, state: kit.State) -> None:
        self._infos.set_state(state)
        self._episodes.places = np.array(state["places"])


class DemonstrationReplay(HindsightReplay):
    """Stores row numbers in place of observations, which stay in the file's dtype until they are sampled."""

    def __init__(
        self,
        examples: kit.Examples,
        env: kit.GoalEnv,
        actions: kit.UnitActions,
        strategy: kit.GoalStrategy,
        replay_k: float,
    ) -> None:
        examples.require(["next_observations"], "her")
        super().__init__(env, len(examples), 1, actions.size, strategy, replay_k, observation=kit.Column((), np.int64))
        self._examples = examples
        u, infos = actions.to_samples(examples.demos.actions), examples.demos.infos
        for steps in examples.pieces():
            (_, ags, gs), (_, ags_2, _) = self._split(steps), self._split(steps, "next_obs")
            for t, ag, g, ag_2 in zip(steps.tolist(), ags, gs, ags_2, strict=True):
                rows = {"o": t, "ag": ag, "g": g, "u": u[t], "o_2": t, "ag_2": ag_2}
                self.add(rows, [{} if infos is None else infos[t]], [examples.is_last[t]])

    def sample(self, rng: np.random.Generator, size: int, newest: int | None = None) -> Sample:
        sample = super().sample(rng, size, newest)
        return sample._replace(o=self._split(sample.o)[0], o_2=self._split(sample.o_2, "next_obs")[0])

    def overview(self, rng: np.random.Generator) -> Sample:
        """A sample for statistics: as many rows as there are, or as fit in a stack of batches."""
        return self.sample(rng, kit.in_stacks(len(self.table), 2 * self._examples.row_bytes)[0])

    def _split(self, steps: np.ndarray, side: Literal["obs", "next_obs"] = "obs") -> list[np.ndarray]:
        return self._env.layout.split(self._examples.obs(steps, side))


def mixed_batches(rng: np.random.Generator, count: int, sources: Sequence[tuple[Any, int]]) -> Sample:
    """A stack of `count` batches, each with so many rows from the first replay and then so many from the next."""
    columns = zip(*(replay.sample(rng, count * rows) for replay, rows in sources if rows), strict=True)
    return Sample(*(np.concatenate([x.reshape(count, -1, *x.shape[1:]) for x in parts], axis=1) for parts in columns))
