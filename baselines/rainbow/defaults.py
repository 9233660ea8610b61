"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

from baselines._distributional import presets

__all__ = ["atari", "classic_control", "other", "retro"]

ENV_PRESETS = presets.ENV_PRESETS


def classic_control() -> dict[str, Any]:
    return presets.for_small_tasks() | {"noisy_sigma": 0.5}


def atari() -> dict[str, Any]:
    """The paper's range, for clipped rewards."""
    return presets.for_games() | {"v_min": -10.0, "v_max": 10.0}


retro = atari
other = classic_control


def scales_rewards(keywords: dict[str, Any]) -> bool:
    """The atoms follow the returns, and v_min and v_max are in the env's units."""
    return False
