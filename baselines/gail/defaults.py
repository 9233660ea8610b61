"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

from baselines.kit import normalized_unless_known

__all__ = ["other"]

ENV_PRESETS = normalized_unless_known(classic_control={"num_env": 8})

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = {
    "d_stepsize": {"low": 3e-5, "high": 3e-3, "log": True},
    "d_step": [1, 2, 4, 8],
    "max_kl": {"low": 0.002, "high": 0.05, "log": True},
    "vf_stepsize": {"low": 1e-4, "high": 3e-3, "log": True},
    "timesteps_per_batch": [256, 512, 1024, 2048],
    "gamma": [0.9, 0.95, 0.98, 0.99, 0.995, 0.999],
    "lam": [0.9, 0.95, 0.97, 1.0],
}


def other() -> dict[str, Any]:
    """For envs of no known family."""
    return {"g_step": 1, "d_step": 8}
