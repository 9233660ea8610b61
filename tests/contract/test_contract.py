"""What every algorithm must do. `kit.testing` is run on a renamed copy of its folder, outside the package.

Each run costs a second of tracing, so every algorithm has only two: an unbroken one, and one that resumes it from its
config and also evaluates. What the kit alone decides is checked for one algorithm of each kind.
"""

import importlib
import sys
from unittest import mock

import numpy as np
import pytest

import baselines
from baselines import UsageError
from baselines._algorithms import FOR_ONE_AGENT
from baselines._envs.spaces import map_leaves
from baselines.kit.testing import Contract
from tests.contract.copies import copy_algorithm
from tests.contract.envs import Aim
from tests.contract.subjects import STEPS, one_layer, subject
from tests.demos.support import played
from tests.export.comparing import assert_exports_as_it_predicts
from tests.export.conftest import server  # noqa: F401
from tests.interface.manual import methods_of_models
from tests.interface.tables import breaks, read_table
from tests.support import episodes_in, read_rows

STATE = np.array([0.5, -0.25])
CHANGES = {
    "ddpg": {"learning_starts": 64},
    "d4pg": {"max_action_grad_norm": None, "max_grad_norm": None},  # they only change what Adam then normalises
    "her": {"env": "AimAtGoals-v0", "random_eps": 1},  # its first cycle acts before there are statistics
}

OF_EACH_KIND = ("a2c", "bc", "deepq")
"""Rollouts, a dataset and a replay."""
SCALED_BY_THE_KIT = (
    *("acktr", "impala", "option_critic", "ppo2", "trpo_mpi", "vmpo"),  # as a2c is
    *("crossq", "iqn", "mpo", "qrdqn", "sac", "tqc"),  # as deepq and td3 are
    *("cql", "td3_bc"),  # as iql is
    "rainbow",  # as c51 is
)
"""For these it is enough that the preset turns the scaling on."""
EXPORTED_ALIKE = (
    *("acktr", "impala", "ppo2", "rnd", "trpo_mpi"),  # a2c
    *("bc", "gail"),  # ppo1
    *("d4pg", "td3_bc"),  # td3
    *("cql", "tqc"),  # sac
    "c51",  # rainbow
)
"""These have another's kind of policy, which is all that an export holds."""


class Watched(Contract):
    """Keeps the unbroken run's weights after its first update, and its weights and action in `STATE` at half-way."""

    first = half_way = action = None

    def learn(self, name, **keywords):
        if name == "unbroken":
            keywords["callbacks"].append(self.watch)
        elif name == "broken":
            return self.repeat(name, **keywords)
        else:
            keywords["num_env"] = 1  # for several, a trial env is stepped to see whether workers pay
        return super().learn(name, **keywords)

    def watch(self, status):
        if self.first is None:
            self.first = network_weights(status.model)
        if self.half_way is None and status.steps >= STEPS // 2:
            self.half_way, self.action = network_weights(status.model), action_in(status.model, STATE)


def action_in(model, obs):
    return model.predict(map_leaves(lambda _: obs, model.spec.observation_space))[0]


def network_weights(model, convert=lambda weights: weights):
    weights = convert(model.get_state()["weights"])
    return np.concatenate([np.ravel(array) for name, array in weights.items() if "atoms" not in name])


def task(alg, reward_unit=None):
    """The keywords that depend on the units."""
    of_env = {"is_continuous": "Box" in (subject(alg).only_actions or ["Box"]), "reward_unit": reward_unit}
    env, rng = Aim(**of_env), np.random.default_rng(0)
    keywords = subject(alg).keywords_for(env)
    if keywords:
        keywords["expert_path"] = played(env, lambda _: env.action_for(rng.uniform(-1, 1, 2)), episodes=8)
    return {"env_kwargs": of_env, **keywords, **subject(alg).keywords_in_units(env)}


def observations(model, rows, seed=0):
    rng = np.random.default_rng(seed)
    return map_leaves(lambda leaf: rng.standard_normal((rows, *leaf.shape)), model.spec.observation_space)


@pytest.fixture(scope="module", params=FOR_ONE_AGENT)
def alg(request):
    return request.param


@pytest.fixture(scope="module")
def contract(alg, tmp_path_factory):
    """With the algorithm's preset."""
    folder, usual = tmp_path_factory.mktemp(alg), subject(alg)
    with mock.patch.object(sys, "path", [str(folder), *sys.path]):
        package = importlib.import_module(copy_algorithm(alg, folder))
    keywords = {name: value for name, value in usual.small.items() if name not in ("v_min", "v_max")} | one_layer(alg)
    keywords |= {"env": "Aim-v0", "num_env": 2 if usual.uses_env else 1, **task(alg), **CHANGES.get(alg, {})}
    return Watched(package.learn, folder, STEPS, has_random_start=usual.has_network, **keywords)


def test_a_renamed_copy_keeps_the_contract(alg, contract):
    before = contract.model and Aim.steps_of_all
    for check in ("saving", "warm_up", "bad_options", "help", *(("copying", "seeds") if alg in OF_EACH_KIND else ())):
        getattr(contract, f"check_{check}")()
    assert Aim.steps_of_all == before  # the further runs are refused, or have no steps
    if alg in OF_EACH_KIND:
        contract.check_repeating()


def test_it_resumes_exactly_from_its_config_while_it_evaluates_and_logs_the_same_episodes(alg, contract):
    contract.check_resuming()
    episodes = episodes_in(contract.folder / "unbroken")
    assert any(episodes.values()) == subject(alg).uses_env
    assert episodes_in(contract.folder / "broken") == episodes
    assert read_rows(contract.folder / "broken/progress.csv")[-1]["eval_eprewmean"]


def test_its_preset_frees_it_of_the_units_of_observations_actions_and_rewards(alg, contract):
    if alg in SCALED_BY_THE_KIT:
        normalizer, agent = contract.model.spec.normalizer, contract.model.agent
        assert normalizer.ob_rms is not None
        if alg == "rainbow":
            assert contract.model.settings["v_min"] is contract.model.settings["v_max"] is None
        else:
            assert normalizer.ret_rms is not None if subject(alg).uses_env else agent.value_unit
    else:
        assert_a_run_in_other_units_is_the_run_in_units_near_1(alg, contract)


def assert_a_run_in_other_units_is_the_run_in_units_near_1(alg, contract):
    keywords = task(alg, reward_unit=(1000, 1e-6)[list(FOR_ONE_AGENT).index(alg) % 2])
    other = contract.repeat("units", callbacks=[lambda s: s.steps >= STEPS // 2], **keywords)
    env = Aim(**keywords["env_kwargs"])
    weights = network_weights(other, lambda weights: subject(alg).without_units(weights, env))
    gap, way = weights - contract.half_way, contract.half_way - contract.first
    assert np.linalg.norm(gap) < 0.05 * np.linalg.norm(way) and abs(gap).max() < 1e-3

    if env.is_continuous:
        np.testing.assert_allclose(action_in(other, env.in_units(STATE)), env.action_for(contract.action), rtol=1e-3)


def test_a_copy_loads_as_itself_can_be_inspected_and_exports(alg, contract, server):  # noqa: F811
    contract.model.save("model")
    loaded = baselines.load("model")
    assert loaded.algorithm == f"my_{alg}"
    assert type(loaded.agent).__module__ == ("baselines.c51.agent" if alg == "rainbow" else f"my_{alg}.agent")
    assert type(loaded.agent).__bases__ == (object,)

    found = loaded.inspect(observations(loaded, 50))
    assert any(field is not None for field in (found.q_values, found.probabilities, found.mean))
    assert all(field is None or np.isfinite(field).all() for field in found)
    if alg not in EXPORTED_ALIKE:
        assert_exports_as_it_predicts(server, loaded, lambda rows, seed: observations(loaded, rows, seed))


def test_a_misspelt_option_is_named(contract):
    with pytest.raises(UsageError, match="Did you mean gamma"):
        contract.learn("refused", gama=0.9)


def test_the_model_keeps_its_public_methods(alg, contract):
    promised = [*read_table().get(f"model {alg}", []), *methods_of_models(alg)]
    assert [fault for line in promised for fault in breaks(contract.model, line)] == []
