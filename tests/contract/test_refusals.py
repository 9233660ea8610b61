"""What a `Subject` says that its algorithm can't have is refused before training, and so excuses it from nothing."""

from pathlib import Path

import pytest
from gymnasium import spaces

from baselines import UsageError
from baselines._algorithms import FOR_ONE_AGENT
from baselines.common.vec_env import DummyVecEnv, VecNormalize
from baselines.kit import keras
from tests.contract.envs import IMAGE, NESTED
from tests.contract.subjects import learn, subject
from tests.envs import Noise


def assert_refused(alg, message, env=None, **keywords):
    with pytest.raises(UsageError, match=message):
        learn(alg, "run", env, keywords=keywords)
    assert not Path("run").exists()


@pytest.mark.parametrize("alg", [alg for alg in FOR_ONE_AGENT if not subject(alg).has_network])
def test_a_network_and_what_trains_one(alg):
    own = keras.Sequential([keras.layers.Dense(4)])
    for name, value in [("network", own), ("network", "lstm"), ("num_hidden", 8), ("optimizer", "sgd")]:
        assert_refused(alg, f"{alg} has no network", **{name: value})
    assert_refused(alg, "Leave out weight_decay", weight_decay=0.1)


@pytest.mark.parametrize("alg", [alg for alg in FOR_ONE_AGENT if not subject(alg).takes_normalizer])
def test_a_normaliser(alg):
    env = VecNormalize(DummyVecEnv([lambda: Noise(spaces.Box(0, 1, (2,)), subject(alg).action_space)]))
    assert_refused(alg, "scales observations itself", env)
    assert_refused(alg, "scales observations itself", normalize=True)


@pytest.mark.parametrize("alg", [alg for alg in FOR_ONE_AGENT if subject(alg).richest_observations])
@pytest.mark.parametrize("space", [IMAGE, NESTED, spaces.Box(0, 255, (210, 160, 3), "uint8")])
def test_images(alg, space):
    assert_refused(alg, r"limit.* use (deepq|sac)|needs Box observations", Noise(space, subject(alg).action_space))
