import math
import pickle

import pytest

from baselines import UsageError
from baselines._formulas import Formula, calculate


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("lambda f: 3e-4 * f", 7.5e-5),
        ("lambda x : max(0.5, 1 - x ** 2) / -2", -0.46875),
        ("lambda f: 1 if f > 0.5 else np.sqrt(f)", 0.5),
        ("lambda f: math.cos(math.pi * f)", math.sqrt(0.5)),
    ],
)
def test_known_values(source, value):
    assert Formula(source)(0.25) == pytest.approx(value)
    assert pickle.loads(pickle.dumps(Formula(source)))(0.25) == pytest.approx(value)  # noqa: S301


@pytest.mark.parametrize(
    "source",
    ["lambda: 1", "lambda f: g", "lambda f: f.real", "lambda f: open('x')", "lambda f: 'a' * 9", "lambda f: (", "3"],
)
def test_anything_but_arithmetic_is_refused(source):
    with pytest.raises(UsageError, match="is not a schedule"):
        Formula(source)


def test_overflow_and_division_by_zero_are_errors_not_hangs():
    assert (calculate("2048 * 4"), calculate("9**9**9**9"), calculate("1/0")) == (8192, None, None)
    with pytest.raises(UsageError, match="fails at 1"):
        Formula("lambda f: 1 / (1 - f)")(1)
