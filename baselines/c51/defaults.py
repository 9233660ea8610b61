"""The command line's presets: for each family of envs, the keywords that it passes to `learn`."""

from typing import Any

from baselines._distributional import presets

__all__ = ["atari", "classic_control", "other", "retro"]

_ENV_PRESETS = presets.ENV_PRESETS


def classic_control() -> dict[str, Any]:
    return presets.for_small_tasks() | {"v_min": -100, "v_max": 100}


atari = retro = presets.for_games
other = classic_control
