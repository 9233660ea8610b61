"""Prioritised, overlapping sequences of a store's steps, each with a recurrent state to start from."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from baselines._replay.priorities import Priorities
from baselines._replay.table import Column, Table
from baselines._storage.state_file import State
from baselines.kit.replay import Replay

NO_ACTION = -1
_PRIORITY_BYTES = 64  # two trees of float64, each with up to four nodes for a step


class SequenceShape(NamedTuple):
    """The lengths that describe a sequence, in steps of one env."""

    burn_in: int
    length: int
    """The steps that are trained on."""
    period: int
    n_step: int

    @property
    def reach(self) -> int:
        """From the first trained step to the last reward of the last target."""
        return self.length + self.n_step - 1

    @property
    def least_stored(self) -> int:
        """With as many steps of an env, there is always a whole sequence among them."""
        return self.burn_in + self.period + self.reach


class Sequences(NamedTuple):
    """A stack of batches. Arrays are [batch, time, sequence, ...]. Padding repeats the nearest real step."""

    memories: Any
    """[batch, sequence, width]: the recurrent state before the first observation."""
    obs: Any
    """burn_in + length + n_step of them. The true last one of an episode follows its last step."""
    previous_actions: Any
    """The action that led to each observation, or NO_ACTION."""
    starts: Any
    """Whether the recurrent state is cleared before each observation."""
    mask: Any
    """The masks of the observations that follow the first trained step, or None."""
    actions: Any
    """This and the rest have an entry for each trained step."""
    returns: Any
    discounts: Any
    bootstraps: Any
    """Whose value follows each return: 0 is the observation after the first trained step."""
    is_real: Any
    """False for the padding after an episode's end."""
    previous_rewards: Any = None
    """The reward that came with each observation, or 0. None unless the store has the column fed_reward."""


class SequenceReplay:
    """A prioritised replay of sequences, over a `Replay` that holds each of their steps once.

    A sequence lies within one episode, and is known by the slot of its first trained step. One begins at every
    `period`-th step of an env, and its burn-in at a step whose recurrent state is kept. Another begins at each
    episode's first step, which needs no burn-in. So every step is trained on, however short its episode.
    """

    first_priorities: Callable[[np.ndarray], np.ndarray] | None = None
    """A function of new sequences' slots. Without one, they get the highest priority so far."""

    shaped_by = ("buffer_size", "burn_in", "sequence_length", "sequence_period", "n_step", "actors", "first_priorities")

    def __init__(self, store: Replay, shape: SequenceShape, memory_width: int, alpha: float) -> None:
        self._store, self._shape, self._envs = store, shape, store.num_envs
        self._steps_held = store.table.capacity // self._envs
        rows = (self._steps_held // shape.period + 1) * self._envs
        self._memories = Table(rows, {"memory": Column((memory_width,))})
        self.priorities = Priorities(store.table.capacity, alpha)
        self._listed = range(0)
        """The steps whose sequences have a priority."""

    @staticmethod
    def bytes_per_step(shape: SequenceShape, memory_width: int) -> int:
        """Besides the store's own."""
        return _PRIORITY_BYTES + Column((memory_width,)).row_bytes // shape.period

    def note_memories(self, memories: np.ndarray) -> None:
        """Before the store gets a step: the envs' recurrent states, which have not yet taken in its observations."""
        if self._steps % self._shape.period == 0:
            self._memories.add(self._envs, {"memory": memories})

    def begin(self, obs: Any = None) -> None:
        self._store.begin()

    def draw(self, fractions: np.ndarray, beta: float) -> tuple[np.ndarray, np.ndarray]:
        """As `Priorities.draw`, but the largest weight of each batch is 1. The store needs `shape.reach` steps."""
        self._list_whole_sequences()
        slots, weights = self.priorities.draw(fractions, beta)
        return slots, weights / weights.max(axis=-1, keepdims=True)

    def sequences(self, slots: np.ndarray, gamma: float) -> Sequences:
        """For slots [batch, sequence]."""
        store, table, (burn_in, length, period, n_step) = self._store, self._store.table, self._shape
        envs = slots[:, None] % self._envs
        origins = self._steps - 1 - table.rows_after(slots[:, None]) // self._envs

        def slots_at(times: np.ndarray) -> np.ndarray:
            """Times count from the first trained step."""
            return self._slots(origins + times, envs)

        earlier = np.arange(-burn_in, 1)[:, None]
        is_start = self._is_start(origins + earlier, envs)
        episode_start = np.where(is_start, earlier, -burn_in - 1).max(axis=1, keepdims=True)
        first = np.maximum(episode_start, -burn_in)
        last = store.window_ends(slots, self._shape.reach)[1][:, None] - 1

        times = np.arange(-burn_in, length + n_step)[:, None]
        before, starts = slots_at(np.clip(times - 1, episode_start, last)), times <= episode_start
        obs = store.obs(before, "next_obs")
        batch, time, sequence = starts.nonzero()
        obs[batch, time, sequence] = store.obs(slots_at(first)[:, 0])[batch, sequence]
        masks, rewards = table.columns.get("next_mask"), table.columns.get("fed_reward")

        trained = np.minimum(np.arange(length)[:, None], last)
        returns, discounts, last_slots = store.returns(slots_at(trained), gamma, n_step)
        kept = ((origins + first) // period * self._envs + envs)[:, 0] % self._memories.capacity
        return Sequences(
            np.where(starts[:, 0, :, None], np.float32(0), self._memories["memory"][kept]),
            obs,
            np.where(starts, np.int32(NO_ACTION), table["actions"].take(before)),
            starts,
            None if masks is None else masks[before[:, burn_in + 1 :]],
            table["actions"].take(slots_at(trained)),
            returns,
            discounts,
            ((last_slots - slots[:, None]) % table.capacity // self._envs).astype(np.int32),
            np.arange(length)[:, None] <= last,
            None if rewards is None else np.where(starts, np.float32(0), rewards.take(before)),
        )

    def get_state(self) -> State:
        return {
            "steps": self._store.get_state(),
            "memories": self._memories.get_state(),
            "priorities": self.priorities.get_state(),
            "listed": [self._listed.start, self._listed.stop],
        }

    def set_state(self, state: State) -> None:
        self._store.set_state(state["steps"])
        self._memories.set_state(state["memories"])
        self.priorities.set_state(state["priorities"])
        self._listed = range(*state["listed"])

    @property
    def _steps(self) -> int:
        """Of each env, ever."""
        return self._store.table.added // self._envs

    def _slots(self, steps: np.ndarray, envs: np.ndarray) -> np.ndarray:
        return steps % self._steps_held * self._envs + envs

    def _is_start(self, steps: np.ndarray, envs: np.ndarray) -> np.ndarray:
        """Whether an episode starts at each step."""
        return (steps <= 0) | self._store.table["is_last"].take(self._slots(steps - 1, envs))

    def _list_whole_sequences(self) -> None:
        """Drop those that have lost a step to newer ones, and add those whose last step has come."""
        shape, overwritten, envs = self._shape, self._steps - self._steps_held, np.arange(self._envs)
        # The step before the burn-in gives its first action.
        whole = range(overwritten + shape.burn_in + 1 if overwritten > 0 else 0, self._steps - shape.reach + 1)
        lost = np.arange(self._listed.start, min(whole.start, self._listed.stop))[:, None]
        new = np.arange(max(whole.start, self._listed.stop), whole.stop)[:, None]
        begins = self._is_start(new, envs) | ((new - shape.burn_in) % shape.period == 0)
        if lost.size:
            self.priorities.remove(self._slots(lost, envs))
        slots = self._slots(new, envs)[begins]
        if slots.size and self.first_priorities:
            self.priorities.update(slots, self.first_priorities(slots))
        elif slots.size:
            self.priorities.add(slots)
        self._listed = whole
