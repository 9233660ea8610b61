import pytest

import baselines
from baselines import ppo2, run
from tests import learning


@pytest.mark.parametrize("kind", learning.IDENTITY_SPACES)
@pytest.mark.xla
def test_learns_identity(kind):
    learning.check_identity(ppo2.learn, kind, lr=1e-3, nsteps=64)


@pytest.mark.xla
def test_learns_a_fixed_sequence():
    learning.check_fixed_sequence(ppo2.learn, nsteps=10, nminibatches=1)


@pytest.mark.xla
def test_learns_cartpole():
    learning.check_cartpole(ppo2.learn, value_network="copy")


def test_learns_an_answer_that_needs_both_an_image_and_a_vector():
    flags = "--env=tests.envs:LampAndSwitch-v0 --num_timesteps=4096 --nsteps=128 --nminibatches=2 --noptepochs=4"
    run.main([*flags.split(), "--network=cnn_small", "--pad=SAME", "--lr=2e-3", "--seed=0", "--log_path=run"])
    assert baselines.evaluate(baselines.load("run"), seed=1).returns.tolist() == [10] * 10
