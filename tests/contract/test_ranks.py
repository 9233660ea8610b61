"""Every algorithm on two real ranks."""

import numpy as np
import pytest

from baselines._algorithms import ALGORITHMS
from tests.contract.ranks import RESUMED
from tests.contract.subjects import STEPS, learn, subject
from tests.shortcuts import QUICKEST_XLA
from tests.support import episodes_in, read_rows, run_python


@pytest.fixture(scope="module")
def folder(tmp_path_factory, request):
    """One job for all the selected algorithms, because its start takes longer than one algorithm's runs."""
    folder = tmp_path_factory.mktemp("ranks")
    selected = {item.callspec.params["alg"] for item in request.session.items if item.module is request.module}
    run_python("-m", "tests.contract.ranks", *sorted(selected), ranks=2, cwd=folder, XLA_FLAGS=QUICKEST_XLA)
    return folder


@pytest.mark.parametrize("alg", ALGORITHMS)
def test_the_ranks_play_their_own_episodes_and_stay_in_step(alg, folder):
    np.testing.assert_equal(*(dict(np.load(folder / f"{alg}-{rank}.npz")) for rank in (0, 1)))
    episodes = episodes_in(folder / f"{alg}-unbroken")
    assert not subject(alg).uses_env or episodes["0.0.monitor.csv"] != episodes["1.0.monitor.csv"]


@pytest.mark.parametrize("alg", RESUMED)
def test_they_stop_together_and_resume_exactly(alg, folder):
    found = np.load(folder / f"{alg}-0.npz")
    assert np.array_equal(found["resumed"], found["unbroken"])
    assert not np.array_equal(found["stopped"], found["unbroken"])
    assert episodes_in(folder / f"{alg}-unbroken") == episodes_in(folder / f"{alg}-broken")


@pytest.mark.parametrize("alg", RESUMED)
def test_another_number_of_ranks_resumes_and_says_that_it_is_inexact(alg, folder, capsys):
    run, steps = folder / f"{alg}-broken", []
    before, env = episodes_in(run), subject(alg).env_for_ranks()
    learn(alg, run, env, STEPS + 128, resume=True, callbacks=[lambda status: steps.append(status.steps)])
    assert "inexact, because the ranks were 2 and are now 1" in capsys.readouterr().out
    assert STEPS < steps[0] < steps[-1] == STEPS + 128
    after = episodes_in(run)
    assert all(after[name][: len(rows)] == rows for name, rows in before.items())
    assert len(read_rows(run / "progress.csv")) > 2
