"""Spaces, the journal and the verdict, with no training."""

import math
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from baselines import UsageError
from baselines._algorithms import ALGORITHMS, find_algorithm
from baselines._cli import sweep_checks, sweep_settings, tune_checks
from baselines._formulas import Formula
from baselines._training.keywords import known_flags, parse_flag
from baselines._tune.journal import Journal, check_same_study, quiet_optuna
from baselines._tune.plan import read_plan
from baselines._tune.space import read_dimension
from baselines._tune.verdict import Verdict
from tests.support import run_python

LOG = {"low": 1e-5, "high": 0.1, "log": True}


def plan(search=(), start=(), config=(), defaults=(), **flags):
    flags = {"alg": "ppo2", "env": "CartPole-v1", "num_timesteps": "1e5"} | flags
    return read_plan(flags, dict(config), frozenset(defaults), dict(search), dict(start))


@pytest.fixture(scope="module")
def model():
    return sweep_checks.rehearse(plan().trial_job(0, {}))


@pytest.fixture
def search_of(model, monkeypatch):
    monkeypatch.setattr(sweep_checks, "rehearse", lambda job: model)
    return lambda *args, **keywords: tune_checks._read_search(plan(*args, **keywords))


@pytest.mark.parametrize("alg", [alg for alg in ALGORITHMS if alg != "decentralized"])  # whose options are in its map
def test_each_stock_space_holds_values_of_real_options(alg):
    algorithm = find_algorithm(alg)
    known, space = known_flags(algorithm, ["mlp"])[0], algorithm.presets.SEARCH_SPACE
    assert len(space) >= 4
    for name, entry in space.items():
        probes = read_dimension(name, entry, tune_checks._is_whole(known[name]), None).probes
        assert len({parse_flag(name, text, known[name]) for text in probes}) > 1
    assert all(steps % count == 0 for count in space.get("nminibatches", ()) for steps in space["nsteps"])


def test_the_start_has_the_gamma_of_short_episodes():
    found = tune_checks._read_search(plan(env_type="other", env_kwargs='{"max_episode_steps": 25}'))
    assert found.start["gamma"] == "0.96"


def test_what_is_fixed_searched_and_dropped(search_of):
    config = {"gamma": "0.9", "vf_coef": "0.7", "cliprange": "0.25", "lr": "lambda f: 2e-4 * f"}
    search = {"vf_coef": {"low": 0, "high": 1}, "noptepochs": {"low": 2, "high": 9.0}, "lam": None, "ent_coef": LOG}
    found = search_of(search, {"noptepochs": 1}, config, ["cliprange", "lr"], ent_coef="0", num_timesteps="4096")
    assert {name: str(dimension) for name, dimension in found.space.items()} == {
        "lr": "3e-05 to 0.01 on a log scale, as lambda f: X * f",
        "nsteps": "32, 64, 128",  # four updates of eight envs
        "nminibatches": "1, 2, 4, 8, 16, 32",
        "noptepochs": "2 to 9",
        "cliprange": "0.1, 0.2, 0.3",
        "num_hidden": "32, 64, 128, 256",
        "vf_coef": "0 to 1",
    }
    assert found.space["noptepochs"].is_whole and not found.space["vf_coef"].is_whole
    assert [found.start[name] for name in ("nsteps", "noptepochs", "cliprange", "vf_coef")] == [
        "128",
        "1",
        "0.25",
        "0.7",
    ]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"search": {"gama": [0.9]}}, "gama, which is no option of ppo2. Did you mean gamma?"),
        ({"start": {"lrr": 1}}, "Did you mean lr?"),
        ({"start": {"vf_coef": 1}}, "has a start, but is not searched"),
        ({"trails": "3"}, "Did you mean --trials?"),
        ({"search": {"lr": {"low": 1, "high": 0.1}}}, "Make low the smaller one"),
        ({"search": {"lr": LOG | {"low": 0}}}, "Raise low above 0"),
        ({"search": {"lr": {"low": 0, "hihg": 1}}}, "Did you mean high?"),
        ({"search": {"lr": {"low": 0}}}, "needs a number for high"),
        ({"search": {"lr": 0.1}}, "Write a list of choices"),
        ({"search": {"lr": []}}, "Write a list of choices"),
        ({"search": {"nsteps": {"low": 1.5, "high": 9}}}, "takes whole numbers"),
        ({"search": {"gamma": {"low": 0.9, "high": 2}}}, "must be a number from 0 to 1, not 2"),
        *(({"search": {name: ["x"]}}, "can't be searched") for name in ("seed", "wrappers", "eval_env", "save_path")),
        ({"trials": "0"}, "--trials must be"),
        ({"trials": "1e6"}, "the limit is 100,000"),
        ({"pruner": "hyper"}, "'median' or 'halving'"),
        ({"eval_env": "None"}, "scored by evaluation"),
    ],
)
def test_bad_input(search_of, keywords, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        search_of(**keywords)


def test_stock_values_that_cannot_run_are_left_out_and_the_users_are_refused():
    pool, space = SimpleNamespace(map=map), {"nminibatches": read_dimension("n", [2, 16], True, None)}
    assert str(tune_checks._runnable(pool, plan(nsteps="5"), space)["nminibatches"]) == "2"
    with pytest.raises(UsageError, match="nminibatches=16 doesn't divide"):
        tune_checks._runnable(pool, plan({"nminibatches": [2, 16]}, nsteps="5"), space)


@pytest.mark.parametrize("name", ["encoder_path", "demo_file"])
def test_the_best_config_finds_its_files_from_any_folder(name):
    Path("mine").touch()
    assert sweep_settings.as_setting(name, "mine") == str(Path.cwd() / "mine")


@pytest.mark.parametrize("start", ["lambda f: 1e-3 * f", "lambda t: 0.5 + t**2", "lambda f: 2 * max(f, 0.9)"])
def test_a_range_keeps_the_shape_of_a_schedule(start):
    drawn = Formula(read_dimension("lr", LOG, False, start).probes[1])
    assert [drawn(1), drawn(0.5)] == pytest.approx([0.1, 0.1 * Formula(start)(0.5) / Formula(start)(1)])


def test_a_journal_that_is_opened_anew_for_each_trial_draws_the_same_and_learns():
    space = {"lr": read_dimension("lr", LOG, False, None), "n": read_dimension("n", [[8], [8, 8]], None, None)}

    def run(folder, optimum, reopens=False):
        folder.mkdir()
        journal, draws = None, []
        for number in range(16):
            journal = Journal(folder, plan(), space, {"lr": "1e-5"}) if reopens or not number else journal
            draws.append(math.log10(float(journal.flags_of(number).get("lr", 1e-5))))
            distance = abs(draws[-1] - optimum)
            journal.complete(number, -distance if distance < 3 else -math.inf)
        return draws

    with quiet_optuna():
        low, high = run(Path("a"), -4.5), run(Path("b"), -1.5)
        assert low == run(Path("c"), -4.5, reopens=True)
    assert low[:10] == high[:10] and np.mean(low[10:]) < -3 < np.mean(high[10:])

    log = Path("a/journal.log")
    log.write_text(log.read_text().replace("[8, 8]", "lab:Evil"))
    with pytest.raises(UsageError, match=r"journal\.log is missing or damaged"):
        Journal(Path("a"), plan(), space, {})
    Path("a/study.json").write_text('{"format_version": 2, "study": {}}')
    with pytest.raises(UsageError, match="format version 2"):
        check_same_study(Path("a"), {})


@pytest.mark.parametrize(("pruner", "expected"), [("median", True), ("halving", True), ("none", False)])
def test_only_a_trial_that_lags_is_pruned(pruner, expected):
    with quiet_optuna():
        journal = Journal(Path(), plan(pruner=pruner), {"lr": read_dimension("lr", LOG, False, None)}, {})
        for number in range(6):
            journal.flags_of(number)
            assert not journal.prunes(number, dict.fromkeys(range(1, 11), number))
            journal.complete(number, min(number, 4))
        journal.flags_of(6)
        assert not journal.prunes(6, {1: -1})
        assert journal.prunes(6, dict.fromkeys(range(1, 6), -1)) == expected
    assert list(journal.ranking()) == [5, 4, 3, 2, 1, 0]


def test_the_verdict_by_known_answers():
    start, better = [0, 1, 2, 3, 4], [5, 6, 7, 8, 9]
    verdict = Verdict({0: start, 7: better, 8: [-1, -2, 1.5, 2.5, 99], 9: [9, 9, 9, 9, -math.inf]})
    assert verdict.best == 7 and verdict.beats_start
    assert verdict.p_values[7] == pytest.approx(3 / math.comb(10, 5), rel=0.3)
    close = [2.5, 4.5, 5, 6, 7]  # 4 of the 252 orders are as good
    assert Verdict({0: start, 1: close}).beats_start
    among_many = Verdict({0: start, 1: close} | dict.fromkeys(range(2, 6), start))
    assert among_many.best == 1 and "may be luck" in among_many.words("it")
    assert Verdict({0: better, 1: start}).words("the preset").startswith("No trial beat the preset")
    assert Verdict({0: [500] * 5, 1: [500] * 5}).best == 0


def test_without_optuna_a_study_names_the_extra(tmp_path):
    script = f"""
import sys
sys.modules["optuna"] = None
import baselines
try:
    baselines.tune("ppo2", "CartPole-v1", 10, log_path={str(tmp_path)!r})
except baselines.UsageError as error:
    assert "Tuning needs optuna" in str(error)
else:
    sys.exit("It was not refused.")
"""
    run_python("-c", script)
