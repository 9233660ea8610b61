"""A float64 twin of the twin-critic models, for checking whole gradient steps."""

import numpy as np
from gymnasium import spaces

from baselines import kit
from tests.envs import Noise


def make_model(learn, **keywords):
    """The untrained model of an algorithm's `learn`. Every network, targets included, has weights of its own."""
    env = Noise(spaces.Box(-9, 9, (3,)), spaces.Box(-2, 2, (2,)))
    small = {"network": "mlp", "num_layers": 1, "num_hidden": 4, "activation": "tanh"}
    model = learn(**{"env": env, "total_timesteps": 0, "preset": False, "seed": 0, **small, **keywords})
    rng = np.random.default_rng(0)
    for variable in model.weights.values():
        variable.assign(0.6 * rng.standard_normal(tuple(variable.shape)))
    return model


def make_batches(count=1, size=16):
    rng = np.random.default_rng(1)
    obs, next_obs = rng.standard_normal((2, count, size, 3), np.float32)
    actions, returns = rng.uniform(-1, 1, (count, size, 2)), rng.standard_normal((count, size))
    discounts = 0.9 * (rng.random((count, size)) < 0.7)
    return kit.Transitions(obs, np.float32(actions), np.float32(returns), np.float32(discounts), next_obs)


def weights_of(model):
    return {name: variable.numpy().astype(np.float64) for name, variable in model.weights.items()}


def forward(weights, network, *obs):
    w1, b1, w2, b2 = (weights[f"{network}.{i}"] for i in range(4))
    return np.tanh(np.hstack(obs) @ w1 + b1) @ w2 + b2


def values(weights, prefix, obs, actions):
    return np.array([forward(weights, f"{prefix}_{n}", obs, actions)[:, 0] for n in (1, 2)])


def numerical_gradient(loss, weights, prefix):
    """Flat, over the weights whose names start with `prefix`."""
    slopes = []
    for name in (name for name in weights if name.startswith(prefix)):
        for change in np.eye(weights[name].size).reshape(weights[name].size, *weights[name].shape) * 1e-6:
            up, down = (loss({**weights, name: weights[name] + sign * change}) for sign in (1, -1))
            slopes.append((up - down) / 2e-6)
    return slopes


def first_gradient(model, optimizer):
    """Adam's mean after one step is a tenth of the gradient."""
    return 10 * model.get_state()[optimizer]["mean"]


def check_targets_moved(before, after, tau):
    for name in (name for name in before if name.startswith("target_")):
        expected = (1 - tau) * before[name] + tau * after[name.removeprefix("target_")]
        np.testing.assert_allclose(after[name], expected, atol=1e-6)
