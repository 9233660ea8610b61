import numpy as np
import pytest

from baselines import UsageError
from baselines.common.cg import cg

MATRIX = np.array([[4, 1], [1, 3]])


def test_solves_n_unknowns_in_n_steps():
    rng = np.random.default_rng(0)
    root, b = rng.normal(size=(6, 6)), rng.normal(size=6)
    matrix = root @ root.T + np.eye(6)
    np.testing.assert_allclose(cg(matrix.dot, b, cg_iters=6), np.linalg.solve(matrix, b), atol=1e-8)


def test_reports_each_step_and_stops_when_solved(capsys):
    seen = []
    cg(MATRIX.dot, [1, 2], callback=seen.append, verbose=True)
    np.testing.assert_allclose(seen, [[0, 0], [0.25, 0.5], [1 / 11, 7 / 11]])
    assert len(capsys.readouterr().out.splitlines()) == 2 + 3


@pytest.mark.parametrize("limit", [{"cg_iters": 1}, {"residual_tol": 0.5}])
def test_limits_end_it_early(limit):
    assert cg(MATRIX.dot, [1, 2], **limit).tolist() == [0.25, 0.5]


def test_keeps_float32_and_leaves_b_alone():
    b = np.array([1, 2], np.float32)
    assert cg(MATRIX.dot, b).dtype == np.float32
    assert b.tolist() == [1, 2]


def test_a_zero_gradient_gives_a_zero_step():
    assert cg(MATRIX.dot, np.zeros(2)).tolist() == [0, 0]


def test_wrong_shapes_are_refused():
    with pytest.raises(UsageError, match="Flatten"):
        cg(MATRIX.dot, [[1], [2]])
    with pytest.raises(UsageError, match="f_Ax returned"):
        cg(lambda x: x[:, None], [1, 2])
