import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baselines import UsageError
from baselines.kit import (
    Atoms,
    Column,
    EndWatch,
    ObsLayout,
    Replay,
    cross_entropy,
    end_masses,
    extreme_returns,
    project,
    tf,
)

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

MASSES = ("mass_at_v_min", "mass_at_v_max", "mass_below", "mass_above")
ATOMS = np.float32([-2, 0, 2, 4])
PROBS = [0.1, 0.2, 0.3, 0.4]


def backup(reward, discount, probs=PROBS, atoms=ATOMS):
    return tf.constant([probs], tf.float32), np.float32(reward) + np.float32(discount) * atoms[None], atoms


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
    masses = end_masses(*backup(reward, discount))
    np.testing.assert_allclose([masses[name] for name in MASSES], [*projected[::3], *clipped], atol=1e-6)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.floats(-9, 9) | st.integers(-9, 9), st.sampled_from([0, 0.5, 0.99, 1]), st.integers(2, 12))
def test_the_projection_equals_a_loop_over_atoms_and_keeps_all_mass(reward, discount, count):
    atoms, probs = Atoms(-3, 5, count).array(), np.random.default_rng(count).dirichlet(np.ones(count))
    expected = np.zeros(count)
    for atom, mass in zip(atoms.tolist(), probs, strict=True):
        place = (min(max(reward + discount * atom, -3), 5) + 3) / 8 * (count - 1)
        below = min(int(place), count - 2)
        expected[below : below + 2] += mass * np.array([below + 1 - place, place - below])
    projected = project(*backup(reward, discount, probs, atoms)).numpy()[0]
    np.testing.assert_allclose(projected, expected, atol=1e-5)
    assert projected.sum() == pytest.approx(1, abs=1e-5)


def test_rounding_at_the_highest_possible_return_is_no_clipping():
    masses = end_masses(*backup(1.00001, 0.99, [0, 1], np.float32([0, 100])))
    assert [float(masses[name]) for name in MASSES] == [0, 1, 0, 0]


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
    assert float(Atoms(-2, 4, 4).mean(tf.math.log(PROBS))) == pytest.approx(2)


@pytest.mark.parametrize("arguments", [(1, 1, 5), (2, 1, 5), (0, 1, 1)])
def test_atoms_that_span_nothing_are_refused(arguments):
    with pytest.raises(UsageError, match="Set v_min below v_max"):
        Atoms(*arguments)


def stored(rewards, terminals=(), ends=(), capacity=100):
    replay = Replay(capacity, 1, ObsLayout((1,), np.float32), Column())
    for t, reward in enumerate(rewards):
        flags = {"is_terminal": t in terminals, "is_last": t in terminals or t in ends}
        replay.add(obs=0, actions=0, next_obs=0, rewards=reward, **flags)
    return replay


@pytest.mark.parametrize(
    ("replay", "gamma", "expected"),
    [
        pytest.param(stored([1, 2, -4, 8], terminals=[1, 3]), 0.5, (0, 8), id="episodes"),
        pytest.param(stored([1] * 5, ends=[2]), 0.9, (10, 10), id="past_a_time_limit"),
        pytest.param(stored([0, 1, 0, 1, 0], terminals=[1, 3]), 1, (1, 1), id="an_unfinished_episode"),
        pytest.param(stored([99, 99, 1, 2, 3], terminals=[4], capacity=3), 1, (3, 6), id="around_the_ring"),
    ],
)
def test_known_extreme_returns(replay, gamma, expected):
    assert extreme_returns(replay, gamma) == pytest.approx(expected)


def test_only_a_free_end_moves_and_only_outwards_when_it_lacks_room():
    atoms, seen = Atoms(-1, None, 3), []
    for highest in (0.002, 10, 12, 1, 14):
        atoms.cover(-50, highest)
        seen.append(atoms.ends())
    np.testing.assert_allclose(seen, [[-1, end] for end in (0.003, 15, 15, 15, 21)], rtol=1e-6)


def feed(watch, masses, steps):
    return [watch(dict(zip(MASSES, np.tile(masses, (10, 1)).T, strict=True))) for _ in range(steps // 10)][-1]


@pytest.mark.parametrize(
    ("masses", "message", "other"),
    [
        ([0.5, 0, 0.3, 0], "30% .* below v_min=0. Lower v_min", "v_max"),
        ([0, 0.5, 0, 0.3], "above v_max=10. Raise v_max", "v_min"),
    ],
)
def test_the_watch_warns_once_and_names_the_end_to_move(masses, message, other):
    with pytest.warns(UserWarning, match=message) as caught:
        feed(EndWatch(Atoms(0, 10, 2), 1, is_root=True), masses, 3000)
    assert len(caught) == 1 and other not in str(caught[0].message)


def test_mass_that_is_on_an_end_but_hardly_clipped_is_only_logged():
    metrics = feed(EndWatch(Atoms(0, 10, 2), 1, is_root=True), [0.75, 0.25, 0, 0.05], 3000)
    assert {name: values[-1] for name, values in metrics.items()} == {"mass_at_v_min": 0.75, "mass_at_v_max": 0.25}


@pytest.mark.parametrize(("steps_per_copy", "first_steps"), [(1, 800), (1000, 5000)])
def test_the_first_steps_and_target_copies_do_not_count(steps_per_copy, first_steps):
    watch = EndWatch(Atoms(0, 10, 2), steps_per_copy, is_root=True)
    feed(watch, [0, 1, 0, 1], first_steps)
    feed(watch, [0, 0, 0, 0], 1000)
    with pytest.warns(UserWarning, match="Raise v_max"):
        feed(watch, [0, 1, 0, 1], 200)


def test_other_ranks_stay_silent():
    assert feed(EndWatch(Atoms(0, 10, 2), 1, is_root=False), [0, 1, 0, 1], 3000)["mass_at_v_max"][-1] == 1
