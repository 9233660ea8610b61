"""TensorFlow's threads can only be chosen before its first variable exists."""

import pytest

from baselines import run
from baselines._algorithms import FOR_ONE_AGENT
from baselines.kit import actor_critic, networks, tf
from tests.contract.subjects import subject


class PreparedError(Exception):
    pass


@pytest.mark.parametrize("alg", [alg for alg in FOR_ONE_AGENT if subject(alg).has_network])
def test_no_variable_comes_before_that_choice(alg, monkeypatch):
    def prepare(*_, **__):
        raise PreparedError

    for module in (networks, actor_critic):
        monkeypatch.setattr(module, "prepare_runtime", prepare)
    with tf.variable_creator_scope(lambda *_, **__: pytest.fail("too early")), pytest.raises(PreparedError):
        run.get_learn_function(alg)(env=subject(alg).env_id, total_timesteps=0)
