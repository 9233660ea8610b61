"""Models and batches for checking single updates, here and on MPI ranks."""

import os

import numpy as np
from gymnasium import spaces

from baselines import kit, ppo2
from baselines.ppo2.agent import Batch, Coefficients
from tests.envs import Noise

OBSERVATIONS = spaces.Box(-9, 9, (3,))
CONTINUOUS = spaces.Box(-1, 1, (2,))


def make_model(action_space=CONTINUOUS, observation_space=OBSERVATIONS, weights_seed=0, **settings):
    small = {"preset": False, "value_network": "copy", "num_hidden": 8, "nsteps": 32, "nminibatches": 1}
    model = ppo2.learn(env=Noise(observation_space, action_space), total_timesteps=0, **small | settings)
    rng = np.random.default_rng(weights_seed)
    for variable in model.weights.values():
        variable.assign(0.3 * rng.standard_normal(variable.shape, np.float32))
    return model


def trainer(model):
    """A function that takes a step on each of `minibatches`, by default one on all rows, and gives the mean metrics."""
    update = kit.compile_function(
        lambda *arguments: tuple(model.agent.update(*arguments).values()), xla=os.getenv("BASELINES_XLA") == "1"
    )

    def train(lr, columns, cliprange=0.2, cliprange_vf=0.2, target_kl=None, minibatches=None):
        batch = Batch(*(columns[name] for name in ("obs", "actions", "returns", "values", "neglogpacs")), None)
        rows = np.arange(len(batch.obs))[None] if minibatches is None else minibatches
        return update(batch, np.int32(rows)[:, None], Coefficients(lr, cliprange, cliprange_vf, 0.01, target_kl))

    return train


def make_batch(size=32, seed=1):
    """Each half's advantages have mean 0 and deviation 1."""
    rng = np.random.default_rng(seed)
    advantages = rng.standard_normal((2, size // 2))
    advantages = (advantages - advantages.mean(1, keepdims=True)) / advantages.std(1, keepdims=True)
    values = 0.5 * rng.standard_normal(size)
    actions = rng.standard_normal((size, 2))
    columns = {
        "obs": rng.standard_normal((size, 3)),
        "returns": values + advantages.ravel(),
        "actions": actions,
        "values": values,
        "neglogpacs": 0.5 * (actions**2).sum(1) + np.log(2 * np.pi) + 0.2 * rng.standard_normal(size),
    }
    return {name: column.astype(np.float32) for name, column in columns.items()}
