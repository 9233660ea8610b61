"""What every registered algorithm must do. The runs on two ranks use XLA, and the others plain graphs."""

from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import baselines
from baselines import UsageError, run
from baselines._algorithms import ALGORITHMS
from baselines._arguments import options_of
from baselines._tensor.compilation import trace_count
from tests.contract.subjects import STEPS, VALUE_STEPS, learn, subject
from tests.envs import Counter, Endless
from tests.interface.manual import methods_of_models
from tests.interface.tables import breaks, read_table
from tests.shortcuts import QUICKEST_XLA
from tests.support import episodes_in, flat_weights, read_rows, run_python, stop_at


@pytest.fixture(scope="module", params=ALGORITHMS)
def alg(request):
    return request.param


@pytest.fixture(scope="module")
def plain(alg, tmp_path_factory):
    """(folder, model, traces after each update) of a run to compare others with."""
    folder, traces = tmp_path_factory.mktemp(alg), []
    with mock.patch.dict("os.environ", BASELINES_XLA="0"):
        return folder, learn(alg, folder, callbacks=[lambda _: traces.append(trace_count())]), traces


@pytest.fixture(scope="module")
def two_ranks(tmp_path_factory, request):
    """One job for all the selected algorithms, because its start takes longer than one algorithm's runs."""
    folder = tmp_path_factory.mktemp("ranks")
    selected = {item.callspec.params["alg"] for item in request.session.items if "two_ranks" in item.fixturenames}
    run_python("-m", "tests.contract.ranks", *sorted(selected), ranks=2, cwd=folder, XLA_FLAGS=QUICKEST_XLA)
    return folder


def test_one_seed_gives_the_same_bits_whatever_else_is_switched_on(alg, plain, monkeypatch):
    monkeypatch.setenv("OPENAI_LOG_FORMAT", "json,tensorboard")
    extras = {"eval_env": subject(alg).env_id, "eval_interval": 100, "eval_episodes": 1, "checkpoint_interval": 100}
    again = learn(alg, "again", callbacks=[lambda status: None], **extras)
    assert np.array_equal(flat_weights(again), flat_weights(plain[1]))
    assert episodes_in("again") == episodes_in(plain[0])
    assert any(episodes_in("again").values()) == subject(alg).uses_env


def test_a_second_model_in_the_process_differs_by_its_seed_and_disturbs_nothing(alg, plain):
    first, observations = plain[1], subject(alg).observations
    before = flat_weights(first), first.predict(observations(first))[0]
    second = learn(alg, "second", seed=1)
    assert not np.allclose(flat_weights(second), before[0])
    np.testing.assert_equal((flat_weights(first), first.predict(observations(first))[0]), before)


def test_a_saved_model_gives_the_same_actions(alg, plain):
    model, observations = plain[1], subject(alg).observations
    model.save("model")
    loaded = baselines.load("model")
    np.testing.assert_equal(loaded._get_state(), model._get_state())
    assert np.array_equal(loaded.predict(observations(model))[0], model.predict(observations(model))[0])


def test_a_resumed_run_equals_the_unbroken_one(alg, plain):
    stopped = learn(alg, "run", resume=True, callbacks=[stop_at(STEPS // 2)])
    assert not np.array_equal(flat_weights(stopped), flat_weights(plain[1]))
    steps = []
    resumed = learn(alg, "run", resume=True, callbacks=[lambda status: steps.append(status.steps)])
    assert min(steps) > STEPS // 2
    np.testing.assert_equal(resumed._get_state(), plain[1]._get_state())
    assert episodes_in("run") == episodes_in(plain[0])


@pytest.mark.parametrize("bootstrap", [None, False])
@pytest.mark.parametrize("alg", [alg for alg in ALGORITHMS if subject(alg).uses_rewards])
def test_the_learned_value_looks_past_a_time_limit(alg, bootstrap):
    env = subject(alg).adapted(Endless(action_space=subject(alg).action_space))
    keywords = {"gamma": 0.8, **subject(alg).fits_values}
    model = learn(alg, "run", env, VALUE_STEPS, keywords=keywords, bootstrap_time_limits=bootstrap)
    # 1 / (1 - 0.8) for ever. With an end every four steps it is 2.05 by whole returns, and 2.5 by one-step ones.
    expected = pytest.approx(5, abs=0.1) if bootstrap is None else pytest.approx(2.275, abs=0.3)
    assert subject(alg).value(model, np.ones(1)) == expected


def test_two_ranks_stay_in_step_stop_together_and_resume_exactly(alg, two_ranks):
    first, second = (dict(np.load(two_ranks / f"{alg}-{rank}.npz")) for rank in (0, 1))
    np.testing.assert_equal(first, second)
    assert np.array_equal(first["resumed"], first["unbroken"])
    assert not np.array_equal(first["stopped"], first["unbroken"])
    episodes = episodes_in(two_ranks / f"{alg}-unbroken")
    assert episodes == episodes_in(two_ranks / f"{alg}-broken")
    assert not subject(alg).uses_env or episodes["0.0.monitor.csv"] != episodes["1.0.monitor.csv"]


def test_another_number_of_ranks_resumes_and_says_that_it_is_inexact(alg, two_ranks, capsys):
    folder = two_ranks / f"{alg}-broken"
    before = episodes_in(folder)
    env = subject(alg).env_for_ranks()
    steps = []
    learn(alg, folder, env, STEPS + 128, resume=True, callbacks=[lambda status: steps.append(status.steps)])
    assert "inexact, because the ranks were 2 and are now 1" in capsys.readouterr().out
    assert STEPS < steps[0] < steps[-1] == STEPS + 128
    after = episodes_in(folder)
    assert all(after[name][: len(rows)] == rows for name, rows in before.items())
    assert len(read_rows(folder / "progress.csv")) > 2


def test_zero_timesteps_only_builds_and_loads(alg, plain):
    env = Counter(action_space=subject(alg).action_space)
    learn(alg, "untouched", subject(alg).adapted(env), steps=0)
    loaded = learn(alg, "untouched", steps=0, keywords={"load_path": plain[0]})
    assert np.array_equal(flat_weights(loaded), flat_weights(plain[1]))
    assert env.actions == [] and not Path("untouched").exists()


def test_nothing_is_traced_again_after_warm_up(plain):
    traces = plain[2]
    assert len(traces) > 3 and traces[len(traces) // 2] == traces[-1] > 0


@pytest.mark.parametrize(("keywords", "message"), [({"gama": 0.9}, "Did you mean gamma"), ({"gamma": "high"}, "gamma")])
def test_bad_options_are_refused_before_the_env_is_used(alg, keywords, message):
    env = Counter(action_space=subject(alg).action_space)
    with pytest.raises(UsageError, match=message):
        learn(alg, "run", subject(alg).adapted(env), keywords=keywords)
    assert env.actions == [] and not Path("run").exists()


def test_the_model_keeps_its_public_methods(alg, plain):
    promised = [*read_table().get(f"model {alg}", []), *methods_of_models(alg)]
    assert [fault for line in promised for fault in breaks(plain[1], line)] == []


def test_every_option_is_explained(alg):
    assert [name for name, option in options_of(run.get_learn_function(alg)).items() if not option.meaning] == []
