"""What every algorithm must do. `kit.testing` is run on a renamed copy of its folder, outside the package."""

import importlib
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import baselines
from baselines import UsageError
from baselines._algorithms import ALGORITHMS
from baselines.kit.testing import Contract
from tests.contract.copies import copy_algorithm
from tests.contract.subjects import STEPS, VALUE_STEPS, learn, subject
from tests.envs import Counter, Endless
from tests.interface.manual import methods_of_models
from tests.interface.tables import breaks, read_table
from tests.support import episodes_in

# One of each way in which a cut-short episode reaches a target.
WITH_OWN_TARGETS = ("ppo2", "rnd", "acer", "sac", "deepq", "r2d2", "her", "cql")


@pytest.fixture(scope="module", params=ALGORITHMS)
def alg(request):
    return request.param


@pytest.fixture(scope="module")
def contract(alg, tmp_path_factory):
    folder, usual = tmp_path_factory.mktemp(alg), subject(alg)
    with mock.patch.object(sys, "path", [str(folder), *sys.path]):
        copy = importlib.import_module(copy_algorithm(alg, folder))
    keywords = {
        "network": "mlp",
        "env": usual.env_id,
        "preset": False,
        **usual.small,
        **usual.keywords_for(usual.env_id),
    }
    return Contract(copy.learn, folder, STEPS, **keywords)


@pytest.mark.parametrize("check", Contract.CHECKS)
def test_a_renamed_copy_keeps_the_contract(contract, check):
    getattr(contract, f"check_{check}")()


def test_a_copy_loads_as_itself_and_logs_the_same_episodes_after_a_resume(alg, contract):
    contract.model.save("model")
    loaded = baselines.load("model")
    assert loaded.algorithm == f"my_{alg}"
    assert type(loaded.agent).__module__ == ("baselines.c51.agent" if alg == "rainbow" else f"my_{alg}.agent")
    assert type(loaded.agent).__bases__ == (object,)
    episodes = episodes_in(contract.folder / "unbroken")
    assert any(episodes.values()) == subject(alg).uses_env
    if (contract.folder / "broken").exists():
        assert episodes_in(contract.folder / "broken") == episodes


def test_the_model_keeps_its_public_methods(alg, contract):
    promised = [*read_table().get(f"model {alg}", []), *methods_of_models(alg)]
    assert [fault for line in promised for fault in breaks(contract.model, line)] == []


def test_the_env_is_not_stepped_by_a_refused_run_or_one_of_no_steps(alg):
    env = Counter(action_space=subject(alg).action_space)
    learn(alg, "run", subject(alg).adapted(env), steps=0)
    with pytest.raises(UsageError, match="Did you mean gamma"):
        learn(alg, "run", subject(alg).adapted(env), keywords={"gama": 0.9})
    assert env.actions == [] and not Path("run").exists()


def learned_value(alg, **options):
    env = subject(alg).adapted(Endless(action_space=subject(alg).action_space))
    model = learn(alg, "run", env, VALUE_STEPS, keywords={"gamma": 0.8, **subject(alg).fits_values}, **options)
    return subject(alg).value(model, np.ones(1))


@pytest.mark.xla
@pytest.mark.parametrize("name", [alg for alg in ALGORITHMS if subject(alg).uses_rewards])
def test_the_value_that_is_learned_under_xla_looks_past_a_time_limit(name):
    assert learned_value(name) == pytest.approx(1 / (1 - 0.8), abs=0.1)


@pytest.mark.parametrize("name", WITH_OWN_TARGETS)
def test_without_bootstrapping_it_stops_there(name):
    # With an end every four steps it is 2.05 by whole returns, and 2.5 by one-step ones.
    assert learned_value(name, bootstrap_time_limits=False) == pytest.approx(2.275, abs=0.3)


@pytest.mark.xla
@pytest.mark.parametrize("name", [alg for alg in ALGORITHMS if not subject(alg).uses_rewards])
def test_imitation_under_xla_is_that_in_plain_graphs(name, monkeypatch):
    compiled = learn(name, "xla", steps=STEPS // 4).get_state()["weights"]
    monkeypatch.setenv("BASELINES_XLA", "0")
    for key, weight in learn(name, "plain", steps=STEPS // 4).get_state()["weights"].items():
        np.testing.assert_allclose(compiled[key], weight, atol=1e-3)
