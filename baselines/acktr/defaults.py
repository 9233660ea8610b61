"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

__all__ = ["atari", "classic_control", "mujoco", "other", "retro"]

# How the envs are set up, unless the call says otherwise.
ENV_PRESETS: dict[str, dict[str, Any]] = {
    "mujoco": {"normalize": True},
    "atari": {"num_env": 32},
    "retro": {"num_env": 8},
    "other": {"num_env": 8, "normalize": True},
}

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = {
    "lr": {"low": 0.02, "high": 1.0, "log": True},
    "kfac_clip": {"low": 1e-4, "high": 1e-2, "log": True},
    "gamma": [0.9, 0.95, 0.98, 0.99, 0.995, 0.999],
    "nsteps": [8, 20, 32, 128, 512, 2500],
    "ent_coef": {"low": 1e-6, "high": 0.1, "log": True},
    "num_hidden": [32, 64, 128, 256],
}


def atari() -> dict[str, Any]:
    return {}


def retro() -> dict[str, Any]:
    return atari()


def mujoco() -> dict[str, Any]:
    return {"nsteps": 2500, "value_network": "copy", "log_interval": 1}


def classic_control() -> dict[str, Any]:
    return other()


def other() -> dict[str, Any]:
    return {"nsteps": 32, "value_network": "copy", "ent_coef": 0.0, "log_interval": 10}
