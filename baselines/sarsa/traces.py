"""The update of true online SARSA(lambda), with a trace for each env."""

import numpy as np

from baselines import kit

NEGLIGIBLE = 1e-7
"""A row of the trace is dropped once it has decayed by this factor, so a step's cost doesn't grow with the table."""

Pair = tuple[np.ndarray, np.ndarray]
"""The features of a state and an action: some distinct rows of the table, and the values that each of them has."""


class Trace:
    """One env's episode. `z` has the rows of the eligibility trace that belong to `rows` of the table."""

    def __init__(self, width: int) -> None:
        self._width = width
        self.clear()

    def clear(self) -> None:
        self.rows, self.z, self._decays = np.zeros(0, np.int64), np.zeros((0, self._width)), np.zeros(0)
        self.old_q = self.reward = 0.0
        self.waiting: Pair | None = None
        """The latest step, which was paid `reward`, until the action after it is known."""

    def learn(self, table: np.ndarray, following: Pair | None, alpha: np.ndarray, gamma: float, lam: float) -> float:
        """Change `table` for the waiting step, and give its TD error. At a termination nothing is `following`."""
        assert self.waiting is not None
        (rows, x), decay = self.waiting, gamma * lam
        q = float(table[rows].sum(axis=0) @ x)
        next_q = 0.0 if following is None else float(table[following[0]].sum(axis=0) @ following[1])
        delta = self.reward + gamma * next_q - q
        places, step = self._make_room(rows, decay), alpha * x
        self.z *= decay
        self.z[places] += (1 - self.z[places].sum(axis=0) @ x) * step
        table[self.rows] += (delta + q - self.old_q) * self.z
        table[rows] -= (q - self.old_q) * step
        self.old_q = next_q
        return delta

    def _make_room(self, rows: np.ndarray, decay: float) -> np.ndarray:
        """Where `rows` are among its own, which stay sorted."""
        self._decays *= decay
        places = self.rows.searchsorted(rows)
        if not len(self.rows) or (self.rows.take(places, mode="clip") != rows).any():
            is_kept = self._decays > NEGLIGIBLE
            kept = self.rows[is_kept]
            both = np.sort(np.concatenate([kept, rows]))
            self.rows = both[np.concatenate([[True], both[1:] != both[:-1]])]
            z, decays = np.zeros((len(self.rows), self._width)), np.zeros(len(self.rows))
            moved, places = self.rows.searchsorted(kept), self.rows.searchsorted(rows)
            z[moved], decays[moved] = self.z[is_kept], self._decays[is_kept]
            self.z, self._decays = z, decays
        self._decays[places] = 1
        return places

    def get_state(self) -> kit.State:
        state = {"rows": self.rows, "z": self.z, "decays": self._decays, "old_q": self.old_q, "reward": self.reward}
        return state | {"waiting": self.waiting and list(self.waiting)}

    def set_state(self, state: kit.State) -> None:
        self.rows, self.z, self._decays = (np.array(state[key]) for key in ("rows", "z", "decays"))
        self.old_q, self.reward = state["old_q"], state["reward"]
        self.waiting = state["waiting"] and tuple(state["waiting"])


class Traces(list[Trace]):
    """Those of a rank's envs, for `run.track`."""

    def begin(self, obs: object) -> None:
        for trace in self:
            trace.clear()

    def get_state(self) -> kit.State:
        return {"envs": [trace.get_state() for trace in self]}

    def set_state(self, state: kit.State) -> None:
        for trace, own in zip(self, state["envs"], strict=True):
            trace.set_state(own)
