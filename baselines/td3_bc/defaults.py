"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

from baselines.kit import Formula

__all__ = ["classic_control", "mujoco", "other", "other_large"]

# The normaliser takes its statistics from the dataset.
ENV_PRESETS: dict[str, dict[str, Any]] = {"other": {"normalize": True}, "atari": {}, "retro": {}}

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = {
    "lr": {"low": 1e-4, "high": 3e-3, "log": True},
    "alpha": {"low": 0.5, "high": 50.0, "log": True},
    "gamma": [0.9, 0.95, 0.98, 0.99, 0.995, 0.999],
    "tau": {"low": 0.002, "high": 0.05, "log": True},
    "num_hidden": [64, 128, 256],
}


def _quick() -> dict[str, Any]:
    return {"num_hidden": 128, "batch_size": 128, "lr": Formula("lambda f: 1e-3 * f"), "tau": 0.02}


def classic_control() -> dict[str, Any]:
    return {**_quick(), "num_hidden": 64, "gamma": 0.98, "alpha": 25.0}


def mujoco() -> dict[str, Any]:
    return other()


def other() -> dict[str, Any]:
    """For envs of no known family. Layer normalisation curbs the values of actions that the data lacks."""
    return {**_quick(), "layer_norm": True, "alpha": 10.0}


def other_large() -> dict[str, Any]:
    return {}
