"""Lining up the real steps of envs that spend a step on each reset, for replays that take one step of each env."""

from collections import deque
from typing import Any

import numpy as np

from baselines._storage.state_file import State
from baselines._training.infos import storable_part

MOST_AHEAD = 1000
"""An env that is this many steps ahead of another has whole episodes left out, which bounds the memory."""


class Backlog:
    """A queue for each env. A step has named columns, arrays or lists, with an entry for each env."""

    def __init__(self, num_envs: int) -> None:
        self._queues: list[deque[State]] = [deque() for _ in range(num_envs)]
        self._is_left_out = [False] * num_envs
        self.steps_given = 0

    def exchange(self, step: dict[str, Any], only_reset: np.ndarray) -> dict[str, Any] | None:
        """Takes a step of the vector env, and gives the oldest real step of each env if all have one."""
        columns = {name: _copy(column) for name, column in step.items() if column is not None}
        for index, queue in enumerate(self._queues):
            if only_reset[index]:
                self._is_left_out[index] = len(queue) >= MOST_AHEAD
            elif not self._is_left_out[index]:
                queue.append({name: _entry(column, index) for name, column in columns.items()})
        if not all(self._queues):
            return None
        self.steps_given += 1
        oldest = [queue.popleft() for queue in self._queues]
        return step | {name: _copy([entry[name] for entry in oldest], like=step[name]) for name in columns}

    def get_state(self) -> State:
        queues = [[storable_part(entry, keeps_dtypes=True) for entry in queue] for queue in self._queues]
        return {"queues": queues, "is_left_out": list(self._is_left_out)}

    def set_state(self, state: State) -> None:
        self._queues, self._is_left_out = [deque(queue) for queue in state["queues"]], list(state["is_left_out"])


def _copy(column: Any, like: Any = None) -> Any:
    return list(column) if isinstance(column if like is None else like, list) else np.array(column)


def _entry(column: Any, index: int) -> Any:
    """A copy, since a view would keep all envs' entries in memory."""
    return column[index] if isinstance(column, list) else np.array(column[index])
