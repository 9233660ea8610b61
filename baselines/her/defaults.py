"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

__all__ = ["other", "robotics"]

ENV_PRESETS: dict[str, dict[str, Any]] = {"other": {"num_env": 2}}


def robotics() -> dict[str, Any]:
    return {}


def other() -> dict[str, Any]:
    """For envs of no known family, whose units may be any."""
    return {"clip_obs": 1e30, "norm_eps": 1e-10, "normalize_rewards": True}
