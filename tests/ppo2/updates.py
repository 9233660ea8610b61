"""Models and batches for checking single updates, here and on MPI ranks."""

from types import SimpleNamespace

import numpy as np
from gymnasium import spaces

from baselines.common.policies import build_policy
from baselines.ppo2.model import Model

OBSERVATIONS = spaces.Box(-np.inf, np.inf, (3,))
CONTINUOUS = spaces.Box(-1, 1, (2,))


def make_model(action_space=CONTINUOUS, observation_space=OBSERVATIONS, model_fn=Model, weights_seed=0, **settings):
    env = SimpleNamespace(observation_space=observation_space, action_space=action_space)
    model = model_fn(
        policy=build_policy(env, "mlp", value_network="copy", num_hidden=8),
        ob_space=observation_space,
        ac_space=action_space,
        nbatch_act=1,
        nbatch_train=32,
        nsteps=32,
        **{"ent_coef": 0.01, "vf_coef": 0.5, "max_grad_norm": 0.5, **settings},
    )
    rng = np.random.default_rng(weights_seed)
    for variable in model.act_model.trainable_variables:
        variable.assign(0.3 * rng.standard_normal(variable.shape, np.float32))
    return model


def make_batch(size=32, seed=1):
    """The keywords of `Model.train`. Each half's advantages have mean 0 and deviation 1."""
    rng = np.random.default_rng(seed)
    advantages = rng.standard_normal((2, size // 2))
    advantages = (advantages - advantages.mean(1, keepdims=True)) / advantages.std(1, keepdims=True)
    values = 0.5 * rng.standard_normal(size)
    actions = rng.standard_normal((size, 2))
    columns = {
        "obs": rng.standard_normal((size, 3)),
        "returns": values + advantages.ravel(),
        "masks": np.zeros(size),
        "actions": actions,
        "values": values,
        "neglogpacs": 0.5 * (actions**2).sum(1) + np.log(2 * np.pi) + 0.2 * rng.standard_normal(size),
    }
    return {name: column.astype(np.float32) for name, column in columns.items()}
