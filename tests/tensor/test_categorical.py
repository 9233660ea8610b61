import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baselines import UsageError
from baselines._tensor.backend import tf
from baselines._tensor.categorical import cross_entropy, end_masses, make_atoms, mean_of, project

ATOMS = make_atoms(-2, 4, 4)  # -2, 0, 2, 4
PROBS = [0.1, 0.2, 0.3, 0.4]


def backup(reward, discount, probs=PROBS, atoms=ATOMS):
    return tf.constant([probs], tf.float32), np.float32([reward]), np.float32([discount]), atoms


@pytest.mark.parametrize(
    ("reward", "discount", "projected", "clipped"),
    [
        pytest.param(0, 1, PROBS, [0, 0], id="each_stays_on_its_atom"),
        pytest.param(2, 1, [0, 0.1, 0.2, 0.7], [0, 0.4], id="each_lands_on_the_next_atom"),
        pytest.param(0, 0.5, [0.05, 0.4, 0.55, 0], [0, 0], id="some_land_between"),
        pytest.param(0.5, 0, [0, 0.75, 0.25, 0], [0, 0], id="terminal_between"),
        pytest.param(2, 0, [0, 0, 1, 0], [0, 0], id="terminal_on_an_atom"),
        pytest.param(-2, 0, [1, 0, 0, 0], [0, 0], id="terminal_on_an_end"),
        pytest.param(-3, 1, [0.45, 0.35, 0.2, 0], [0.3, 0], id="partly_below"),
        pytest.param(99, 0.9, [0, 0, 0, 1], [0, 1], id="far_above"),
    ],
)
def test_known_projections(reward, discount, projected, clipped):
    np.testing.assert_allclose(project(*backup(reward, discount)), [projected], atol=1e-6)
    np.testing.assert_allclose(end_masses(*backup(reward, discount)), [*projected[::3], *clipped], atol=1e-6)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.floats(-9, 9) | st.integers(-9, 9), st.sampled_from([0, 0.5, 0.99, 1]), st.integers(2, 12))
def test_the_projection_equals_a_loop_over_atoms_and_keeps_all_mass(reward, discount, count):
    atoms, probs = make_atoms(-3, 5, count), np.random.default_rng(count).dirichlet(np.ones(count))
    expected = np.zeros(count)
    for atom, mass in zip(atoms.tolist(), probs, strict=True):
        place = (min(max(reward + discount * atom, -3), 5) + 3) / 8 * (count - 1)
        below = min(int(place), count - 2)
        expected[below : below + 2] += mass * np.array([below + 1 - place, place - below])
    projected = project(*backup(reward, discount, probs, atoms)).numpy()[0]
    np.testing.assert_allclose(projected, expected, atol=1e-5)
    assert projected.sum() == pytest.approx(1, abs=1e-5)


def test_rounding_at_the_highest_possible_return_is_no_clipping():
    masses = end_masses(*backup(1.00001, 0.99, [0, 1], make_atoms(0, 100, 2)))
    assert masses.numpy().tolist() == [0, 1, 0, 0]


def test_the_cross_entropy_is_finite_for_extreme_logits_and_moves_only_them():
    logits, targets = tf.constant([[0, math.log(3)], [0, 500]]), tf.constant([[0.5, 0.5], [1, 0]])
    with tf.GradientTape() as tape:
        tape.watch([logits, targets])
        losses = cross_entropy(logits, targets)
    of_logits, of_targets = tape.gradient(losses, [logits, targets])
    np.testing.assert_allclose(losses, [-0.5 * math.log(3 / 16), 500], rtol=1e-6)
    np.testing.assert_allclose(of_logits, [[-0.25, 0.25], [-1, 1]], atol=1e-6)
    assert of_targets is None


def test_the_mean_weighs_the_atoms():
    assert float(mean_of(tf.math.log(PROBS), ATOMS)) == pytest.approx(2)


@pytest.mark.parametrize("arguments", [(1, 1, 5), (2, 1, 5), (0, 1, 1)])
def test_atoms_that_span_nothing_are_refused(arguments):
    with pytest.raises(UsageError, match="Set v_min below v_max"):
        make_atoms(*arguments)
