import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baselines import UsageError, common
from baselines.common import console_util, math_util, misc_util


def test_common_offers_the_helpers_directly():
    homes = {name: module for module in (console_util, math_util, misc_util) for name in module.__all__}
    assert set(common.__all__) == {*homes, "Dataset"}
    assert all(getattr(common, name) is getattr(module, name) for name, module in homes.items())


def test_common_imports_nothing_heavy():
    code = "import sys, baselines.common; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60).split()
    assert not {"tensorflow", "keras", "gymnasium", "pandas", "matplotlib", "safetensors", "mpi4py"} & set(loaded)


def test_discount():
    assert common.discount([1, 2, 4], 0.5).tolist() == [3, 4, 4]
    assert common.discount([[1, 0], [2, 8]], 0.5).tolist() == [[2, 4], [2, 8]]
    assert common.discount([], 0.5).shape == (0,)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.integers(-9, 9), st.booleans()), min_size=1, max_size=40), st.floats(0, 1))
def test_discount_with_boundaries_matches_a_loop(steps, gamma):
    values, starts = zip(*steps, strict=True)
    expected = [float(value) for value in values]
    for t in reversed(range(len(steps) - 1)):
        expected[t] += 0 if starts[t + 1] else gamma * expected[t + 1]
    np.testing.assert_allclose(common.discount_with_boundaries(values, starts, gamma), expected, atol=1e-9)


def test_boundaries_run_along_time_and_keep_the_float_type():
    result = common.discount_with_boundaries(np.ones((3, 3), np.float32), [1.0, 0.0, 1.0], 0.5)
    assert result.tolist() == [[1.5] * 3, [1] * 3, [1] * 3]
    assert result.dtype == np.float32


def test_explained_variance():
    y = np.array([1.0, 2, 3])
    assert [common.explained_variance(guess, y) for guess in (y, y + 5, 0 * y, -y)] == [1, 1, 0, -3]
    assert np.isnan(common.explained_variance(y, [0.1] * 3))


def test_explained_variance_2d_judges_each_column_alone():
    y = np.array([[1, 100, 7], [2, 200, 7], [3, 300, 7]])
    guess = np.array([[1, 300, 0], [2, 200, 1], [3, 100, 2]])
    assert common.explained_variance_2d(guess, y).tolist() == [1, -3, 0]


def test_ncc():
    assert common.ncc([1, 2, 3], [30, 20, 10]) == pytest.approx(-1)
    assert common.ncc([1, 2, 3], [1, 3, 2]) == pytest.approx(0.5)


def test_flattening_round_trip():
    arrays = [np.arange(6).reshape(2, 3).T, np.array(9), np.zeros((0, 2), int), np.array([7])]
    flat = common.flatten_arrays(arrays)
    assert flat.tolist() == [0, 3, 1, 4, 2, 5, 9, 7]
    for piece, array in zip(common.unflatten_vector(flat, (a.shape for a in arrays)), arrays, strict=True):
        np.testing.assert_array_equal(piece, array, strict=True)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (common.discount, (1.0, 0.9), "time as its first axis"),
        (common.discount_with_boundaries, ([1, 2], [0], 0.9), "one flag for each step"),
        (common.explained_variance, ([[1], [2]], [1, 2]), "1-D"),
        (common.explained_variance_2d, ([1, 2], [1, 2]), "2-D"),
        (common.unflatten_vector, ([1, 2, 3], [(2,)]), "vector of 2"),
    ],
)
def test_wrong_shapes_are_refused(function, arguments, message):
    with pytest.raises(UsageError, match=message):
        function(*arguments)
