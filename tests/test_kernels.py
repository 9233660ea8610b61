import itertools
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baselines import _kernels, kit, sac
from baselines._kernels import kernels, plain
from tests.shortcuts import unoptimized_graphs
from tests.support import ROOT

both = pytest.mark.parametrize("kernels", [kernels, plain], ids=["in use", "plain"])
quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)
seeds, shapes = st.integers(0, 999), st.sampled_from([(), (1,), (5,), (2, 3), (0,), (600,)])
dtypes = st.sampled_from([np.float32, np.float64, np.int32, np.float16, ">f8"])


def batch(rng, rows, shape, dtype, is_strided):
    values = rng.normal(30, 10, (2 * rows, *shape)).astype(dtype)
    return values[::2] if is_strided else values[:rows]


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_the_compiled_kernels_are_in_use():
    assert _kernels.is_compiled and kernels is not plain, "Install the package again, which builds them."


@pytest.mark.parametrize("built", [None, "VERSION = 0"])
def test_the_twins_stand_in_for_a_missing_or_stale_build(built):
    shutil.copytree(ROOT / "baselines/_kernels", "baselines/_kernels", ignore=shutil.ignore_patterns("compiled*"))
    Path("baselines/__init__.py").touch()
    if built:
        Path("baselines/_kernels/compiled.py").write_text(built)
    program = "from baselines._kernels import kernels; print(kernels.__name__)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "baselines._kernels.plain"


@both
@quick
@given(seeds, st.integers(0, 9), shapes, dtypes, st.booleans())
def test_moments_are_those_of_all_rows(kernels, seed, rows, shape, dtype, is_strided):
    rng = np.random.default_rng(seed)
    old, new = rng.normal(size=(7, *shape)), batch(rng, rows, shape, dtype, is_strided)
    before = old.mean(0), old.var(0)
    mean, var, count = kernels.moments_with(new, *before, 7)
    every = np.concatenate([old, new.astype(float)])
    np.testing.assert_allclose([mean, var], [every.mean(0), every.var(0)], rtol=1e-11, strict=True)
    np.testing.assert_array_equal(before, [old.mean(0), old.var(0)])
    assert count == 7 + rows


@quick
@given(seeds, st.integers(1, 4), shapes, dtypes, st.booleans(), st.booleans())
def test_standardizing_has_the_bits_of_its_twin(seed, rows, shape, dtype, is_strided, is_observed):
    rng = np.random.default_rng(seed)
    values, var = batch(rng, rows, shape, dtype, is_strided), rng.choice([0, 1e-12, 1, 100], shape)
    for given_values in values, values[0]:
        args = given_values, np.full(shape, 30.0), var, 1e-8, 5, is_observed
        np.testing.assert_array_equal(kernels.standardized(*args), plain.standardized(*args), strict=True)


@both
def test_standardizing_clips_silences_constants_and_keeps_nan(kernels):
    values, mean, var = np.array([[3, 99, -99, 7, np.nan]]), np.array([1.0, 0, 0, 2, 0]), np.array([16.0, 1, 1, 0, 1])
    np.testing.assert_allclose(
        kernels.standardized(values, mean, var, 1e-8, 10, False), [[0.5, 10, -10, 0, np.nan]], atol=1e-7
    )


@both
@pytest.mark.parametrize("rewards", [np.float32([1, -3]), np.array([1, -3]), [1, -3]])
def test_discounting(kernels, rewards):
    returns, largest = kernels.discounted(np.array([2.0, 4.0]), 0.5, rewards, 2.0)
    assert (returns.tolist(), largest) == ([2, -1], 3)
    assert kernels.discounted(returns, 0.5, rewards, 8.0)[1] == 8


@both
@pytest.mark.parametrize("size", [1, 40, 5000])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_number_that_is_not_finite_is_found_in_either_array(kernels, size, bad):
    good = np.ones(size, np.float32)
    spoiled = np.append(good[1:], bad)
    assert kernels.are_finite(good, good)
    assert not kernels.are_finite(good, spoiled) and not kernels.are_finite(spoiled.astype(np.float32), good)


@both
@quick
@given(seeds, st.integers(0, 5), st.lists(st.sampled_from([1, 3, 32, 33, 70, 513]), min_size=2, max_size=10))
def test_a_dense_chain_agrees_with_float64(kernels, seed, rows, widths):
    rng = np.random.default_rng(seed)
    x, layers = rng.standard_normal((rows, widths[0]), np.float32), []
    expected = x.astype(float)
    for inputs, units in itertools.pairwise(widths):
        kernel, bias = (rng.standard_normal((n, units), np.float32) / n**0.5 for n in (inputs, 1))
        layers.append((kernel, bias, activation := int(rng.integers(3))))
        expected = expected @ kernel + bias
        expected = {plain.LINEAR: expected, plain.RELU: expected.clip(0), plain.TANH: np.tanh(expected)}[activation]
    np.testing.assert_allclose(kernels.dense_chain(tuple(layers), x), np.float32(expected), atol=2e-5, strict=True)


@pytest.mark.parametrize(("activation", "function"), [(plain.TANH, np.tanh), (plain.RELU, lambda x: x.clip(0))])
def test_activations_are_right_over_their_whole_range(activation, function):
    sizes = np.concatenate([np.geomspace(1e-30, 1e30, 2000), np.linspace(0, 12, 20_000), [np.inf, np.nan]])
    x = np.float32([*sizes, *-sizes])[:, None]
    layer = np.ones((1, 1), np.float32), np.zeros((1, 1), np.float32), activation
    np.testing.assert_allclose(kernels.dense_chain((layer,), x), function(x.astype(float)), rtol=5e-7)


def test_shapes_that_dont_fit_raise_numpys_errors():
    layer = np.ones((3, 2), np.float32), np.zeros((1, 2), np.float32), plain.LINEAR
    with pytest.raises(ValueError, match="not aligned"):
        kernels.dense_chain((layer,), np.ones((1, 4), np.float32))
    with pytest.raises(ValueError, match="broadcast"):
        kernels.moments_with(np.ones((1, 4)), np.zeros(3), np.ones(3), 1)
    with pytest.raises(ValueError, match="broadcast"):
        kernels.standardized(np.ones((1, 3)), np.zeros(3), np.ones(2), 0, 5, True)
    with pytest.raises(ValueError, match="broadcast"):
        kernels.discounted(np.ones(3), 1, np.ones(2), 0)


def test_the_kernels_leak_nothing():
    rows, mean, var = np.ones((2, 3), np.float32), np.zeros(3), np.ones(3)
    layers = ((np.ones((3, 2), np.float32), np.zeros((1, 2), np.float32), plain.TANH),)
    before = sys.getallocatedblocks()
    for _ in range(2000):
        for x in rows, rows[::-1]:
            kernels.moments_with(x, mean, var, 1.0), kernels.standardized(x, mean, var, 0.0, 5.0, False)
            kernels.moments_with(x[:, 0].copy(), 0.0, 1.0, 1.0), kernels.discounted(mean, 0.5, var, 0.0)
            kernels.dense_chain(layers, x), kernels.are_finite(x, x)
    assert sys.getallocatedblocks() - before < 500


class Columns(gymnasium.vector.VectorObservationWrapper):
    """Fortran's order, as Gymnasium's own CartPoleVectorEnv has it."""

    def observations(self, observations):
        return np.asfortranarray(observations)


@unoptimized_graphs()
def test_the_memory_layout_of_observations_leaves_a_runs_bits_alone():
    def weights(wrap):
        env = wrap(gymnasium.make_vec("Pendulum-v1", 4))
        model = sac.learn(env=env, total_timesteps=64, learning_starts=8, batch_size=8, seed=0, normalize=False)
        return kit.flatten(kit.variables_of(model.agent.critics)).numpy()

    np.testing.assert_array_equal(weights(Columns), weights(gymnasium.vector.VectorWrapper))
