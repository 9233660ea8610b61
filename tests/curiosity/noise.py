"""Fitting the forward models to a fixed walk past a source of noise."""

import numpy as np
from gymnasium import spaces

from baselines.common.misc_util import set_global_seeds
from baselines.kit import EnvSpec
from baselines.kit.curiosity import Disagreement
from tests.curiosity.envs import noisy_walk


def noise_ratios(seed, steps=1000):
    """On a new walk: the forward error at the noise over that elsewhere, and the disagreement there over its first."""
    set_global_seeds(seed)
    rng = np.random.default_rng(seed)
    (columns, _), (probes, is_noisy) = noisy_walk(rng, 4000), noisy_walk(rng, 1000)
    curiosity = Disagreement(EnvSpec(spaces.Box(-np.inf, np.inf, columns[0].shape[1:]), spaces.Discrete(2)))
    curiosity.observe(columns[2])
    at_first = curiosity.errors(*probes)
    curiosity.train(columns, rng.integers(4000, size=(steps, 64)), 1e-3, seed)
    obs, actions, next_obs = probes
    errors = np.mean(curiosity.forward_errors(curiosity.features(obs), actions, curiosity.features(next_obs)), (0, 2))
    return {
        "error_ratio": float(errors[is_noisy].mean() / errors[~is_noisy].mean()),
        "disagreement_left": float(curiosity.errors(*probes)[is_noisy].mean() / at_first[is_noisy].mean()),
    }
