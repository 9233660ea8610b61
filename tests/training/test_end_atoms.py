import numpy as np
import pytest

from baselines._training.end_atoms import EndAtoms

pytestmark = pytest.mark.filterwarnings("error")


def feed(end_atoms, masses, steps):
    return [end_atoms.watch(np.tile(masses, (10, 1))) for _ in range(steps // 10)][-1]


@pytest.mark.parametrize(
    ("masses", "message", "other"),
    [
        ([0.5, 0, 0.3, 0], "30% .* below v_min=0. Lower v_min", "v_max"),
        ([0, 0.5, 0, 0.3], "above v_max=10. Raise v_max", "v_min"),
    ],
)
def test_it_warns_once_and_names_the_end_to_move(masses, message, other):
    with pytest.warns(UserWarning, match=message) as caught:
        feed(EndAtoms(0, 10, 1, is_root=True), masses, 3000)
    assert len(caught) == 1 and other not in str(caught[0].message)


def test_mass_that_is_on_an_end_but_hardly_clipped_is_only_logged():
    figures = feed(EndAtoms(0, 10, 1, is_root=True), [0.75, 0.25, 0, 0.05], 3000)
    assert figures == {"mass_at_v_min": 0.75, "mass_at_v_max": 0.25}


@pytest.mark.parametrize(("steps_per_copy", "first_steps"), [(1, 800), (1000, 5000)])
def test_the_first_steps_and_target_copies_do_not_count(steps_per_copy, first_steps):
    end_atoms = EndAtoms(0, 10, steps_per_copy, is_root=True)
    feed(end_atoms, [0, 1, 0, 1], first_steps)
    feed(end_atoms, [0, 0, 0, 0], 1000)
    with pytest.warns(UserWarning, match="Raise v_max"):
        feed(end_atoms, [0, 1, 0, 1], 200)


def test_other_ranks_stay_silent():
    assert feed(EndAtoms(0, 10, 1, is_root=False), [0, 1, 0, 1], 3000)["mass_at_v_max"] == 1
