"""Every algorithm under XLA, on a task whose value is known."""

import numpy as np
import pytest

from baselines._algorithms import FOR_ONE_AGENT
from tests.contract.subjects import STEPS, VALUE_STEPS, learn, one_layer, subject
from tests.envs import Endless

# Each way in which a cut-short episode reaches a target. rnd's is ppo2's too, and deepq's is sac's.
WITH_OWN_TARGETS = ("rnd", "acer", "deepq", "r2d2", "her", "cql", "sarsa")
SLOW_WITH_ONE_LAYER = ("cql", "crossq")


def learned_value(alg, **options):
    env = subject(alg).adapted(Endless(action_space=subject(alg).action_space))
    keywords = {"gamma": 0.8, **({} if alg in SLOW_WITH_ONE_LAYER else one_layer(alg)), **subject(alg).fits_values}
    model = learn(alg, "run", env, VALUE_STEPS, keywords=keywords, **options)
    return subject(alg).value(model, np.ones(1))


@pytest.mark.xla
@pytest.mark.parametrize("name", [alg for alg in FOR_ONE_AGENT if subject(alg).uses_rewards])
def test_the_value_that_is_learned_under_xla_looks_past_a_time_limit_unless_told_not_to(name):
    assert learned_value(name) == pytest.approx(1 / (1 - 0.8), abs=0.1)
    if name in WITH_OWN_TARGETS:  # here, while its program is compiled
        # With an end every four steps it is 2.05 by whole returns, and 2.5 by one-step ones.
        assert learned_value(name, bootstrap_time_limits=False) == pytest.approx(2.275, abs=0.3)


@pytest.mark.xla
@pytest.mark.parametrize("name", [alg for alg in FOR_ONE_AGENT if not subject(alg).uses_rewards])
def test_imitation_under_xla_is_that_in_plain_graphs(name, monkeypatch):
    def weights(folder):
        return learn(name, folder, steps=STEPS // 4, keywords=one_layer(name)).get_state()["weights"]

    compiled = weights("xla")
    monkeypatch.setenv("BASELINES_XLA", "0")
    for key, weight in weights("plain").items():
        np.testing.assert_allclose(compiled[key], weight, atol=1e-3)
