"""Nested observations and Keras parts of the user's own: on two real ranks where that matters, and otherwise alone."""

import numpy as np
import pytest

from baselines._algorithms import FOR_ONE_AGENT
from tests.contract.ranks import ON_RANKS, RESUMED, STEPS, train
from tests.contract.subjects import subject
from tests.rank_pair import run_on_two_ranks
from tests.support import episodes_in, read_rows

TRAINED_ALIKE = ("a2c", "acktr", "ppo1", "ppo2", "rainbow")
"""Their layers run and are stepped as those of impala, rnd or c51 are. acktr has its own tests of its steps."""


@pytest.fixture(scope="module")
def folder(tmp_path_factory, request):
    """One job for all the selected algorithms, because its start takes longer than one algorithm's runs."""
    folder = tmp_path_factory.mktemp("ranks")
    selected = {item.callspec.params["alg"] for item in request.session.items if item.module is request.module}
    run_on_two_ranks("tests.contract.ranks", folder, ALGS=" ".join(sorted(selected.intersection(ON_RANKS))))
    return folder


@pytest.mark.parametrize("alg", ON_RANKS)
def test_the_ranks_play_their_own_episodes_and_stay_in_step(alg, folder):
    np.testing.assert_equal(*(dict(np.load(folder / f"{alg}-{rank}.npz")) for rank in (0, 1)))
    episodes = episodes_in(folder / f"{alg}-unbroken")
    assert not subject(alg).uses_env or episodes["0.0.monitor.csv"] != episodes["1.0.monitor.csv"]


@pytest.mark.parametrize("alg", [alg for alg in FOR_ONE_AGENT if subject(alg).has_network and alg not in TRAINED_ALIKE])
def test_regularisers_constraints_and_batch_statistics_take_effect(alg, folder):
    found = np.load(folder / f"{alg}-0.npz") if alg in ON_RANKS else train(alg, "run", STEPS // 2)[1]
    assert abs(found["free"]) < 1 - 1e-5 and abs(found["bounded"]) == pytest.approx(1, abs=1e-6)
    assert found["moving_mean"].any()


@pytest.mark.parametrize("alg", RESUMED)
def test_they_stop_together_and_resume_exactly(alg, folder):
    found = np.load(folder / f"{alg}-0.npz")
    assert np.array_equal(found["resumed"], found["unbroken"])
    assert not np.array_equal(found["stopped"], found["unbroken"])
    assert episodes_in(folder / f"{alg}-unbroken") == episodes_in(folder / f"{alg}-broken")


@pytest.mark.parametrize("alg", RESUMED)
def test_another_number_of_ranks_resumes_and_says_that_it_is_inexact(alg, folder, capsys):
    run, steps = folder / f"{alg}-broken", []
    before = episodes_in(run)
    train(alg, run, STEPS + 128, resume=True, callbacks=[lambda status: steps.append(status.steps)])
    assert "inexact, because the ranks were 2 and are now 1" in capsys.readouterr().out
    assert STEPS < steps[0] < steps[-1] == STEPS + 128
    after = episodes_in(run)
    assert all(after[name][: len(rows)] == rows for name, rows in before.items())
    assert len(read_rows(run / "progress.csv")) > 2
