"""Gradient steps of ppo2 on a fixed batch, here and on MPI ranks."""

import numpy as np
from gymnasium import spaces

from baselines import kit
from baselines.ppo2.agent import Agent, Batch, Coefficients
from tests.envs import Noise
from tests.support import flat_weights


def updated(rows, **keywords):
    """The weights and losses of ppo2 after three gradient steps on some rows of one batch."""
    rng, results = np.random.default_rng(1), {}
    advantages = rng.standard_normal((2, 16))  # each half is standardised, as the whole then is
    advantages = (advantages - advantages.mean(1, keepdims=True)) / advantages.std(1, keepdims=True)
    obs, actions, values = rng.standard_normal((32, 3)), rng.standard_normal((32, 2)), rng.standard_normal(32)
    neglogps = 0.5 * (actions**2).sum(1) + np.log(2 * np.pi) + 0.2 * rng.standard_normal(32)
    columns = obs, actions, values + advantages.ravel(), values, neglogps, np.zeros(32)
    batch = Batch(*(np.float32(column[rows]) for column in columns))

    @kit.algorithm("three_steps", Agent)
    def learn(*, env, total_timesteps):
        run = kit.current_run()
        update = run.compile(run.build(ent_coef=0.01, vf_coef=0.5, max_grad_norm=0.5).update)
        for variable in run.model.weights.values():
            variable.assign(0.3 * rng.standard_normal(variable.shape, np.float32))
        everything = np.arange(len(batch.obs), dtype=np.int32)[None, None]
        steps = [update(batch, everything, Coefficients(0.01, 0.2, 0.2, 0.01)) for _ in range(3)]
        results["losses"] = [[float(step[name]) for name in sorted(step)] for step in steps]
        list(run.updates(1))

    env = Noise(spaces.Box(-np.inf, np.inf, (3,)), spaces.Box(-1, 1, (2,)))
    model = learn(env=env, total_timesteps=0, preset=False, num_hidden=8, num_layers=1, **keywords)
    return results | {"weights": flat_weights(model)}
