import math
import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baselines import UsageError
from baselines.common.segment_tree import MinSegmentTree, SegmentTree, SumSegmentTree

quick = settings(derandomize=True, deadline=None, max_examples=100)


@quick
@given(st.data(), st.sampled_from([1, 2, 8, 32]))
def test_random_operations_match_lists(data, capacity):
    sums, minima, texts = SumSegmentTree(capacity), MinSegmentTree(capacity), SegmentTree(capacity, operator.add, "")
    masses, numbers, words = [0] * capacity, [math.inf] * capacity, [""] * capacity
    writes = st.lists(st.tuples(st.integers(0, capacity - 1), st.integers(0, 4)), max_size=6)
    bounds = st.integers(-capacity, capacity)
    for batch, at_once, start, end in data.draw(st.lists(st.tuples(writes, st.booleans(), bounds, bounds | st.none()))):
        for index, value in batch:
            masses[index] = numbers[index] = value
            texts[index] = words[index] = f"{index}:{value} "
            if not at_once:
                sums[index] = minima[index] = value
        if at_once:
            indices = [index for index, _ in batch]
            sums[indices] = minima[indices] = [value for _, value in batch]
        assert sums[np.arange(capacity)].tolist() == list(sums) == masses
        assert (sums.sum(), minima.min()) == (sum(masses), min(numbers))
        assert sums.sum(start, end) == sum(masses[start:end])
        assert minima.min(start, end) == min(numbers[start:end], default=math.inf)
        assert texts.reduce(start, end) == "".join(words[start:end])
        if any(masses):
            prefixes = np.arange(0, sum(masses), 0.5)
            expected = np.searchsorted(np.cumsum(masses), prefixes, side="right").tolist()
            assert sums.find_prefixsum_idx(prefixes).tolist() == expected
            assert [sums.find_prefixsum_idx(prefix) for prefix in prefixes] == expected


@quick
@given(st.lists(st.just(0.0) | st.floats(1e-300, 1e18), min_size=16, max_size=16).filter(any))
def test_rounding_never_finds_a_slot_without_mass(masses):
    tree = SumSegmentTree(16)
    tree[np.arange(16)] = 1e20  # leaves no trace in the sums
    tree[np.arange(16)] = masses
    edges = np.array([0, *np.cumsum(masses), tree.sum()])
    prefixes = np.array([np.nextafter(edges, 0), edges, np.nextafter(edges, np.inf)])
    found = tree.find_prefixsum_idx(prefixes)
    assert (tree[found] > 0).all()
    assert found.ravel().tolist() == [tree.find_prefixsum_idx(prefix) for prefix in prefixes.flat]


def test_slots_are_found_in_proportion_to_their_mass():
    tree = SumSegmentTree(8)
    tree[[0, 1, 2, 3]] = [1, 2, 3, 4]
    assert np.bincount(tree.find_prefixsum_idx(np.arange(1000) / 100)).tolist() == [100, 200, 300, 400]
    assert tree.find_prefixsum_idx(10) == 3


def test_small_index_types_do_not_overflow_or_change():
    tree, indices = SumSegmentTree(1024), np.array([3, 255], np.uint8)
    tree[indices] = 2
    tree[np.uint8(200)] = 1
    assert (tree.sum(np.uint8(4)), indices.tolist()) == (3, [3, 255])


def test_state_round_trip():
    tree, twin = MinSegmentTree(4), MinSegmentTree(4)
    tree[[1, 2]] = [5, -3]
    state = tree.get_state()
    tree[0] = -9
    twin.set_state(state)
    assert (list(twin), twin.min()) == ([math.inf, 5, -3, math.inf], -3)


@pytest.mark.parametrize(
    ("index", "value", "error"),
    [
        *((index, 1, IndexError) for index in (4, -1, 1.5, [0, 4], [-1], [True])),
        *((0, value, UsageError) for value in (-1, math.nan, math.inf)),
        *(([0, 1], values, UsageError) for values in ([1, -1], [1, math.nan], [1, math.inf], [1, 2, 3])),
    ],
)
def test_a_bad_write_changes_nothing(index, value, error):
    tree = SumSegmentTree(4)
    tree[0] = 2
    with pytest.raises(error):
        tree[index] = value
    assert (list(tree), tree.sum()) == ([2, 0, 0, 0], 2)


def test_other_bad_input():
    with pytest.raises(UsageError, match="Use 8"):
        SumSegmentTree(5)
    with pytest.raises(UsageError, match="nan"):
        MinSegmentTree(2)[0] = math.nan
    tree = SumSegmentTree(2)
    with pytest.raises(UsageError, match="no mass"):
        tree.find_prefixsum_idx(0)
    with pytest.raises(IndexError, match="outside"):
        tree.sum(0, 3)
    tree[0] = 1
    for prefix in (-0.1, 1.1, [0.5, math.nan]):
        with pytest.raises(UsageError, match="from 0 to the total"):
            tree.find_prefixsum_idx(prefix)
