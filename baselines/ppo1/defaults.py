"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

__all__ = ["atari", "classic_control", "mujoco", "other", "retro", "robotics"]

# How the envs are set up, unless the call says otherwise. By default the policy standardises its observations.
ENV_PRESETS: dict[str, dict[str, Any]] = {
    "atari": {},
    "retro": {},
    "mujoco": {},
    "robotics": {},
    "classic_control": {"num_env": 8, "normalize": True},
    "other": {"normalize": True},
}

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = {
    "optim_stepsize": {"low": 3e-5, "high": 1e-2, "log": True},
    "gamma": [0.9, 0.95, 0.98, 0.99, 0.995, 0.999],
    "lam": [0.8, 0.9, 0.95, 0.98, 1.0],
    "timesteps_per_actorbatch": [256, 512, 1024, 2048, 4096],
    "optim_batchsize": [32, 64, 128, 256],
    "optim_epochs": [3, 5, 10, 20],
    "clip_param": [0.1, 0.2, 0.3],
    "entcoeff": {"low": 1e-6, "high": 0.1, "log": True},
    "num_hidden": [32, 64, 128, 256],
}


def mujoco() -> dict[str, Any]:
    return {"schedule": "linear"}


def atari() -> dict[str, Any]:
    return {
        "timesteps_per_actorbatch": 256,
        "entcoeff": 0.01,
        "optim_epochs": 4,
        "optim_stepsize": 1e-3,
        "schedule": "linear",
    }


def retro() -> dict[str, Any]:
    return atari()


def robotics() -> dict[str, Any]:
    return {"num_layers": 3, "num_hidden": 256, "optim_epochs": 5, "optim_batchsize": 256, "schedule": "linear"}


def classic_control() -> dict[str, Any]:
    return {**other(), "timesteps_per_actorbatch": 1024, "optim_batchsize": 128, "optim_stepsize": 1e-3}


def other() -> dict[str, Any]:
    """For envs of no known family. They are normalised already, and doing that twice slows learning."""
    return {**mujoco(), "normalize_observations": False}
