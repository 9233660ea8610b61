"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

from baselines._distributional import presets

__all__ = ["atari", "classic_control", "other", "retro"]

ENV_PRESETS = presets.ENV_PRESETS


def classic_control() -> dict[str, Any]:
    return presets.for_small_tasks() | {"num_quantiles": 16}


def atari() -> dict[str, Any]:
    """The paper's loss, for clipped rewards."""
    return presets.for_games() | {"kappa": 1.0}


def other() -> dict[str, Any]:
    """For envs of no known family. More quantiles weigh rare outcomes more exactly."""
    return classic_control() | {"num_quantiles": 32}


retro = atari
