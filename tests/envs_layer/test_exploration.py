import numpy as np
import pytest

from baselines._envs.exploration import epsilon_greedy, rate_powers
from baselines._mpi.communicator import ALONE, Communicator
from tests.support import run_python


def test_each_row_explores_at_its_own_rate_among_its_allowed_actions():
    scores, rates = np.tile([1, -np.inf, 0], (9000, 1)), np.repeat([0, 0.4, 1], 3000)
    actions = epsilon_greedy(scores, rates, np.random.default_rng(0)).reshape(3, -1)
    assert set(actions.flat) == {0, 2}
    np.testing.assert_allclose((actions == 2).mean(axis=1), [0, 0.2, 0.5], atol=0.025)


def test_one_rate_acts_as_that_rate_for_each_row():
    scores = np.random.default_rng(0).random((50, 4))
    one, each = (epsilon_greedy(scores, rate, np.random.default_rng(1)) for rate in (0.5, np.full(50, 0.5)))
    assert np.array_equal(one, each) and not np.array_equal(one, scores.argmax(axis=1))


def test_rates_are_log_spaced_over_the_envs_of_all_ranks():
    program = """
import numpy as np
from baselines._envs.exploration import rate_powers
from baselines._mpi.communicator import Communicator
communicator = Communicator()
expected = [[0.1], [0.01, 0.001]][communicator.rank]
np.testing.assert_allclose(0.1 ** rate_powers(2, len(expected), communicator), expected)
if communicator.is_root:
    print(communicator.size)
"""
    assert run_python("-c", program, ranks=2).stdout == "2\n"


def test_a_single_env_keeps_epsilon_and_is_told():
    with pytest.warns(UserWarning, match="no effect on a single env"):
        assert 0.1 ** rate_powers(2, 1, Communicator(ALONE)) == 0.1
