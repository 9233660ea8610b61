"""Arrays that reduce any range, and take a new value, in logarithmic time."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from baselines._arguments import Count, conform
from baselines._errors import UsageError

__all__ = ["MinSegmentTree", "SegmentTree", "SumSegmentTree"]

# A caller's prefix sum may pass the total by this much, plus this share of the total, through rounding.
_ROUNDING = 1e-5


class SegmentTree:
    """`capacity` slots, a power of two, that start as `neutral_element`. `operation` must be associative."""

    _dtype: type = object

    def __init__(self, capacity: int, operation: Callable[[Any, Any], Any], neutral_element: Any) -> None:
        capacity = conform("capacity", capacity, Count)
        if capacity.bit_count() != 1:
            raise UsageError(f"capacity must be a power of two, not {capacity}. Use {1 << capacity.bit_length()}.")
        self._capacity: int = capacity
        self._depth = capacity.bit_length() - 1
        self._operation = operation
        self._neutral = neutral_element
        # The root is node 1, node n has the children 2n and 2n + 1, and slot i is node capacity + i.
        self._nodes: np.ndarray = np.empty(2 * capacity, self._dtype)
        self._nodes.fill(neutral_element)

    def __getitem__(self, idx: Any) -> Any:
        return self._nodes.item(self._leaf(idx))

    def __setitem__(self, idx: Any, val: Any) -> None:
        node, nodes = self._leaf(idx), self._nodes
        nodes[node] = val
        while node := node // 2:
            nodes[node] = self._operation(nodes.item(2 * node), nodes.item(2 * node + 1))

    def reduce(self, start: int = 0, end: int | None = None) -> Any:
        """Combine the slots from `start` up to but without `end`, in order. Negative bounds count from the end."""
        capacity, nodes = self._capacity, self._nodes
        if start == 0 and end is None:
            return nodes.item(1)
        bounds = (operator.index(start), capacity if end is None else operator.index(end))
        if max(map(abs, bounds)) > capacity:
            raise IndexError(f"The range from {start} to {end} is outside a tree of {capacity} slots.")
        low, high = (bound + (2 * capacity if bound < 0 else capacity) for bound in bounds)
        left = right = self._neutral
        while low < high:
            if low % 2:
                left = self._operation(left, nodes.item(low))
            if high % 2:
                right = self._operation(nodes.item(high - 1), right)
            low, high = (low + 1) // 2, high // 2
        return self._operation(left, right)

    def _leaf(self, idx: int) -> int:
        if not 0 <= idx < self._capacity:
            raise IndexError(f"There is no slot {idx} in a tree of {self._capacity} slots.")
        return self._capacity + operator.index(idx)


class _NumberTree(SegmentTree):
    """A tree of float64 that also takes an array of indices. Of a repeated index, the last value stays."""

    _dtype = np.float64
    _ufunc: np.ufunc
    _lowest: float
    _highest: float
    _wording: str

    def __getitem__(self, idx: Any) -> Any:
        return super().__getitem__(idx) if isinstance(idx, int | np.integer) else self._nodes[self._leaves(idx)]

    def __setitem__(self, idx: Any, val: Any) -> None:
        if isinstance(idx, int | np.integer):  # for one slot, Python's loop is several times faster than NumPy's
            self._check(float(val))
            super().__setitem__(idx, val)
            return
        changed, values, nodes = self._leaves(idx), np.asarray(val, np.float64), self._nodes
        if values.ndim and values.shape != changed.shape:
            raise UsageError(f"The indices have shape {changed.shape} and the values {values.shape}. Make them match.")
        if values.size:
            self._check(values.min())
            self._check(values.max())
        nodes[changed] = values
        lefts, rights = nodes[::2], nodes[1::2]
        for _ in range(self._depth):
            changed >>= 1
            nodes[changed] = self._ufunc(lefts[changed], rights[changed])

    def get_state(self) -> dict[str, Any]:
        return {"values": self._nodes[self._capacity :].copy()}

    def set_state(self, state: dict[str, Any]) -> None:
        self[np.arange(self._capacity)] = state["values"]

    def _check(self, value: float) -> None:
        if not self._lowest <= value <= self._highest:
            raise UsageError(f"A {type(self).__name__} can't hold {value}. Give it {self._wording}.")

    def _leaves(self, idx: ArrayLike) -> np.ndarray:
        indices = np.asarray(idx)
        if indices.size:
            if indices.dtype.kind not in "iu":
                raise IndexError(f"A tree's indices must be whole numbers, not {indices.dtype}.")
            self._leaf(indices.min())
            self._leaf(indices.max())
        return indices.astype(np.intp) + self._capacity


class SumSegmentTree(_NumberTree):
    """Masses that start at 0, for drawing slots in proportion to them."""

    _ufunc = np.add
    _lowest, _highest, _wording = 0.0, float(np.finfo(np.float64).max), "finite numbers of at least 0"

    def __init__(self, capacity: int) -> None:
        super().__init__(capacity, operator.add, 0.0)

    def sum(self, start: int = 0, end: int | None = None) -> float:
        return float(self.reduce(start, end))

    def find_prefixsum_idx(self, prefixsum: ArrayLike) -> Any:
        """The first slot at which the running sum exceeds `prefixsum`, or an array of slots for an array.

        The total itself finds the last slot with mass. No slot without mass is ever found, whatever the rounding.
        """
        total, remaining = self.sum(), np.array(prefixsum, np.float64)
        if total == 0:
            raise UsageError("The tree has no mass to find. Give a slot a value above 0 first.")
        is_inside = (remaining >= 0) & (remaining <= total + _ROUNDING * (1 + total))
        if not is_inside.all():
            raise UsageError(f"A prefix sum must be from 0 to the total, {total}, not {remaining[~is_inside][0]}.")
        return self._find_all(remaining) if remaining.ndim else self._find_one(float(remaining))

    def _find_one(self, remaining: float) -> int:
        node, mass = 1, self._nodes.item
        while node < self._capacity:
            node *= 2
            if remaining >= mass(node) and mass(node + 1) > 0:
                remaining -= mass(node)
                node += 1
        return node - self._capacity

    def _find_all(self, remaining: np.ndarray) -> np.ndarray:
        found = np.ones(remaining.shape, np.intp)
        lefts, rights = self._nodes[::2], self._nodes[1::2]
        for _ in range(self._depth):
            left_mass = lefts[found]
            goes_right = (remaining >= left_mass) & (rights[found] > 0)
            remaining -= np.where(goes_right, left_mass, 0.0)
            found += found + goes_right
        return found - self._capacity


class MinSegmentTree(_NumberTree):
    """Numbers that start at infinity."""

    _ufunc = np.minimum
    _lowest, _highest, _wording = -math.inf, math.inf, "numbers that can be compared"

    def __init__(self, capacity: int) -> None:
        super().__init__(capacity, min, math.inf)

    def min(self, start: int = 0, end: int | None = None) -> float:
        return float(self.reduce(start, end))
