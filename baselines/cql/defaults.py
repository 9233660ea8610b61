"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

__all__ = ["classic_control", "mujoco", "other"]

# The normaliser takes its statistics from the dataset.
ENV_PRESETS: dict[str, dict[str, Any]] = {"other": {"normalize": True}, "atari": {}, "retro": {}}

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = {
    "lr": {"low": 5e-5, "high": 3e-3, "log": True},
    "actor_lr": {"low": 1e-5, "high": 3e-3, "log": True},
    "penalty_weight": {"low": 0.1, "high": 20.0, "log": True},
    "gamma": [0.9, 0.95, 0.98, 0.99, 0.995, 0.999],
    "batch_size": [64, 128, 256],
    "tau": {"low": 0.002, "high": 0.05, "log": True},
    "num_hidden": [64, 128, 256],
}


def classic_control() -> dict[str, Any]:
    return {
        "num_hidden": 64,
        "batch_size": 64,
        "lr": 1e-3,
        "actor_lr": 1e-3,
        "gamma": 0.98,
        "tau": 0.02,
        "penalty_weight": 1.0,
        "cloning_steps": 1000,
    }


def mujoco() -> dict[str, Any]:
    return {}


def other() -> dict[str, Any]:
    """For envs of no known family, whose units may be any."""
    return {"normalize_rewards": True}
