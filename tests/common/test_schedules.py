import pytest

from baselines import UsageError
from baselines.common.schedules import ConstantSchedule, LinearSchedule, PiecewiseSchedule


def test_constant():
    assert [ConstantSchedule(5).value(t) for t in (0, 10**9)] == [5, 5]


def test_linear_ends_at_its_final_value():
    assert [LinearSchedule(100, 0.2).value(t) for t in (0, 25, 100, 500)] == pytest.approx([1, 0.8, 0.2, 0.2])
    assert LinearSchedule(10, final_p=1.0, initial_p=0.4).value(5) == pytest.approx(0.7)
    assert LinearSchedule(0, 0.2).value(0) == 0.2


def test_pieces_include_their_start_but_not_their_end():
    schedule = PiecewiseSchedule([(0, 10), (10, 20), (10, 5), (20, 0)], outside_value=-1)
    assert [schedule.value(t) for t in (-1, 0, 5, 10, 18, 20)] == [-1, 10, 15, 5, 1, -1]


def test_own_interpolation():
    schedule = PiecewiseSchedule([(0, 1), (4, 16)], lambda left, right, alpha: left * (right / left) ** alpha)
    assert schedule.value(2) == 4


def test_bad_input():
    with pytest.raises(UsageError, match="out of order"):
        PiecewiseSchedule([(5, 1), (0, 2)])
    with pytest.raises(UsageError, match="outside_value"):
        PiecewiseSchedule([(0, 1), (5, 2)]).value(5)
