"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

__all__ = ["other", "robotics"]

ENV_PRESETS: dict[str, dict[str, Any]] = {"other": {"num_env": 2}}

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = {
    "Q_lr": {"low": 1e-4, "high": 3e-3, "log": True},
    "pi_lr": {"low": 1e-4, "high": 3e-3, "log": True},
    "polyak": [0.8, 0.9, 0.95, 0.99],
    "batch_size": [128, 256, 512],
    "replay_k": [2, 4, 8],
    "action_l2": {"low": 0.01, "high": 1.0, "log": True},
    "noise_eps": {"low": 0.05, "high": 0.4},
    "random_eps": {"low": 0.05, "high": 0.4},
    "hidden": [64, 128, 256],
}


def robotics() -> dict[str, Any]:
    return {}


def other() -> dict[str, Any]:
    """For envs of no known family, whose units may be any."""
    return {"clip_obs": 1e30, "norm_eps": 1e-10, "normalize_rewards": True, "num_hidden": 64}
