"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

__all__ = ["atari", "classic_control", "mujoco", "other", "retro"]

# How the envs are set up, unless the call says otherwise.
ENV_PRESETS: dict[str, dict[str, Any]] = {
    "atari": {},
    "retro": {},
    "classic_control": {"num_env": 8, "normalize": True},
    "other": {"normalize": True},
}

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = {
    "max_kl": {"low": 0.001, "high": 0.05, "log": True},
    "gamma": [0.9, 0.95, 0.98, 0.99, 0.995, 0.999],
    "lam": [0.8, 0.9, 0.95, 0.98, 1.0],
    "timesteps_per_batch": [256, 512, 1024, 2048, 4096],
    "cg_damping": {"low": 0.001, "high": 0.3, "log": True},
    "vf_stepsize": {"low": 1e-4, "high": 1e-2, "log": True},
    "vf_iters": [3, 5, 10],
    "num_hidden": [32, 64, 128, 256],
}


def atari() -> dict[str, Any]:
    return {
        "network": "cnn_small",
        "timesteps_per_batch": 512,
        "cg_damping": 1e-3,
        "gamma": 0.98,
        "vf_stepsize": 1e-4,
        "ent_coef": 0.0,
    }


def retro() -> dict[str, Any]:
    return atari()


def mujoco() -> dict[str, Any]:
    return {**other(), "num_hidden": 32, "normalize_observations": True}


def classic_control() -> dict[str, Any]:
    return {**other(), "timesteps_per_batch": 2048, "lam": 0.95}


def other() -> dict[str, Any]:
    """For envs of no known family."""
    return {"max_kl": 0.01, "cg_damping": 0.1, "lam": 0.98, "vf_iters": 5, "vf_stepsize": 1e-3}
