"""Self-play against a pool of earlier snapshots."""

import copy
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines._storage.state_file import State
from baselines.kit.members import Member

_WINDOW = 100


class Pool:
    """Snapshots of the learning members, spread evenly over the run so far, and the recent results against them.

    In a share of the games the learners play one of the `sides`, and a snapshot all others. All ranks have the same.
    """

    def __init__(self, learners: Sequence[Member], sides: Sequence[Sequence[str]], size: int, share: float) -> None:
        self._learners, self.sides, self._size, self._share = learners, sides, size, share
        self.snapshots: list[dict[str, Any]] = []
        """Each has a model for each member's name."""
        self._steps: list[int] = []
        self.results: deque[int] = deque(maxlen=_WINDOW)
        """1 for a win, 0 for a draw and -1 for a defeat."""

    def add(self, steps: int) -> None:
        """A full pool loses the snapshot that leaves the smallest gap, but never its first unless it has no other."""
        place = len(self._steps)
        if place == self._size:
            order = np.argsort(self._steps)
            times = np.append(np.take(self._steps, order), steps)
            place = int(order[1 + np.argmin(times[2:] - times[:-2])]) if place > 1 else 0
        self._put(place, steps, {member.name: member.model.get_state() for member in self._learners})

    def draw(self, rng: np.random.Generator) -> tuple[int, int]:
        """For a new game, the snapshot or -1 for none, and the learners' side."""
        is_pooled, snapshot, side = rng.random() < self._share, rng.integers(len(self._steps)), rng.integers(2**31)
        return int(snapshot) if is_pooled else -1, int(side) % len(self.sides)

    def result(self, side: int, returns: dict[str, float]) -> int | None:
        """A side wins if its agents' mean return is above that of every other side."""
        means = [
            np.mean(own) if (own := [returns[x] for x in agents if x in returns]) else None for agents in self.sides
        ]
        mine, others = means.pop(side), [mean for mean in means if mean is not None]
        return None if mine is None or not others else int(np.sign(mine - max(others)))

    def metrics(self) -> dict[str, float]:
        rates = {"win_rate": 1, "draw_rate": 0} if self.results else {}
        found = {name: self.results.count(result) / len(self.results) for name, result in rates.items()}
        return {f"self_play/{name}": value for name, value in (found | {"snapshots": len(self._steps)}).items()}

    def get_state(self) -> State:
        models = [{name: _for_acting(model.get_state()) for name, model in x.items()} for x in self.snapshots]
        return {"steps": list(self._steps), "models": models, "results": list(self.results)}

    def set_state(self, state: State) -> None:
        for place, (steps, models) in enumerate(zip(state["steps"], state["models"], strict=True)):
            self._put(place, steps, models)
        self.results.extend(state["results"])

    def _put(self, place: int, steps: int, states: dict[str, State]) -> None:
        if place == len(self._steps):
            self.snapshots.append({member.name: copy.deepcopy(member.model) for member in self._learners})
            self._steps.append(steps)
        self._steps[place] = steps
        for name, model in self.snapshots[place].items():
            model.set_agent_state(states[name])
            model.spec.adopt_scales(copy.deepcopy(states[name]["env"]))


def _for_acting(state: State) -> State:
    return {name: part for name, part in state.items() if not name.endswith("optimizer")}
