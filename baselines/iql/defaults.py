"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

from baselines.kit import Formula

__all__ = ["classic_control", "mujoco", "other", "other_large"]

# The normaliser takes its statistics from the dataset.
ENV_PRESETS: dict[str, dict[str, Any]] = {"other": {"normalize": True}, "atari": {}, "retro": {}}

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = {
    "lr": {"low": 1e-4, "high": 3e-3, "log": True},
    "actor_lr": {"low": 1e-4, "high": 3e-3, "log": True},
    "expectile": [0.6, 0.7, 0.8, 0.9],
    "beta": {"low": 0.5, "high": 30.0, "log": True},
    "gamma": [0.9, 0.95, 0.98, 0.99, 0.995, 0.999],
    "tau": {"low": 0.002, "high": 0.05, "log": True},
    "num_hidden": [64, 128, 256],
}


def classic_control() -> dict[str, Any]:
    return {**other(), **_falling("5e-3"), "num_hidden": 64, "gamma": 0.98}


def mujoco() -> dict[str, Any]:
    return other()


def other() -> dict[str, Any]:
    """For envs of no known family. The advantages' size differs too much between datasets for a fixed beta."""
    return {
        **_falling("1e-3"),
        "num_hidden": 128,
        "layer_norm": True,
        "batch_size": 128,
        "tau": 0.02,
        "relative_beta": True,
    }


def other_large() -> dict[str, Any]:
    return {"relative_beta": True}


def _falling(rate: str) -> dict[str, Any]:
    return {"lr": Formula(f"lambda f: {rate} * f"), "actor_lr": Formula(f"lambda f: {rate} * sin(pi * f / 2) ** 2")}
