"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

from baselines.kit import normalized_unless_known

__all__ = ["classic_control", "mujoco", "other", "other_large"]

ENV_PRESETS = normalized_unless_known()


def classic_control() -> dict[str, Any]:
    return {"num_hidden": 64, "batch_size": 128, "lr": 1e-3, "gamma": 0.98, "learning_starts": 1000}


def mujoco() -> dict[str, Any]:
    return {"learning_starts": 10_000}


def other() -> dict[str, Any]:
    """For envs of no known family."""
    return {**classic_control(), "gamma": 0.99, "tau": 0.02}


def other_large() -> dict[str, Any]:
    return {}
