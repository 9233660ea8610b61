"""The penalty that keeps the means of a Gaussian policy within reach of the actions' bounds."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from baselines import a2c, impala, kit

MIXED = spaces.Box(np.float32([0, 2, -np.inf]), np.float32([10, np.inf, np.inf]))


class Indifferent(gymnasium.Env):
    """Pays nothing, so only the penalty can move a mean."""

    observation_space = spaces.Box(0, 1, (1,))

    def __init__(self, action_space):
        self.action_space = action_space

    def reset(self, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), 0.0, True, False, {}


@pytest.mark.parametrize(
    ("space", "outputs", "expected"),
    [
        (MIXED, [[3, -2, -9], [0.5, 9, 9]], (2**2 + 2**2) / 2),
        (spaces.Tuple([spaces.Discrete(3), MIXED]), [[0, 0, 9, -4, 0, 0]], 3**2),
        (spaces.Discrete(2), [[9, -9]], 0),
    ],
)
def test_only_real_bounds_count(space, outputs, expected):
    policy = a2c.learn(env=Indifferent(space), total_timesteps=0).policy
    assert float(policy.overshoot(policy.policy_head.from_outputs(kit.tf.constant(outputs, "float32")))) == expected


@pytest.mark.parametrize(("algorithm", "own"), [(a2c, {"alpha": 0.5}), (impala, {})])  # RMSProp starts slowly
def test_the_preset_brings_a_stray_mean_back(algorithm, own):
    common = {"env": lambda: Indifferent(spaces.Box(-1, 1)), "num_env": 1, "nsteps": 1, "num_layers": 0, **own}
    start = algorithm.learn(total_timesteps=0, **common)
    start.policy.policy_head.head.bias.assign([1.5])
    models = [algorithm.learn(total_timesteps=200, load_path=start, **common, **x) for x in ({}, {"bound_coef": 0})]
    pulled, free = (model.policy.policy_head.head.bias.numpy().item() for model in models)
    assert pulled < 1.4 and free == 1.5
