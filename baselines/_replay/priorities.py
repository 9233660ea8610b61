"""Proportional prioritised sampling (Schaul et al., 2016, arXiv:1511.05952)."""

import numpy as np

from baselines._storage.state_file import State
from baselines.common.segment_tree import MinSegmentTree, SumSegmentTree


class Priorities:
    """A slot is drawn in proportion to its priority to the power `alpha`. Empty slots have none."""

    def __init__(self, capacity: int, alpha: float) -> None:
        leaves = 1 << (capacity - 1).bit_length()
        self._sums, self._minima = SumSegmentTree(leaves), MinSegmentTree(leaves)
        self._alpha, self._highest = alpha, 1.0

    def add(self, slots: np.ndarray) -> None:
        """New transitions get the highest priority so far."""
        self._set(slots.item() if len(slots) == 1 else slots, self._highest**self._alpha)

    def update(self, slots: np.ndarray, priorities: np.ndarray) -> None:
        self._set(slots, np.power(priorities, self._alpha, dtype=np.float64))
        self._highest = max(self._highest, float(priorities.max()))

    def remove(self, slots: np.ndarray) -> None:
        self._sums[slots], self._minima[slots] = 0, np.inf

    def draw(self, fractions: np.ndarray, beta: float) -> tuple[np.ndarray, np.ndarray]:
        """Slots and their importance weights, which are at most 1.

        `fractions` are uniform numbers from 0 to 1, [..., batch]. A batch has one slot from each of as many equal
        slices of the total mass.
        """
        batch_size = fractions.shape[-1]
        slots = self._sums.find_prefixsum_idx((np.arange(batch_size) + fractions) * (self._sums.sum() / batch_size))
        return slots, ((self._sums[slots] / self._minima.min()) ** -beta).astype(np.float32)

    def largest_weight(self, count: int, beta: float) -> float:
        """By what `draw` has divided its weights, if `count` slots are filled."""
        return float((count * self._minima.min() / self._sums.sum()) ** -beta)

    def get_state(self) -> State:
        return {"masses": self._sums.get_state()["values"], "highest": self._highest}

    def set_state(self, state: State) -> None:
        self._sums.set_state({"values": state["masses"]})
        self._minima.set_state({"values": np.where(state["masses"] > 0, state["masses"], np.inf)})
        self._highest = state["highest"]

    def _set(self, slots: np.ndarray | int, masses: np.ndarray | float) -> None:
        self._sums[slots] = self._minima[slots] = masses
