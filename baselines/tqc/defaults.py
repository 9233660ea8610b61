"""The presets: for each family of envs, the keywords of `learn` that a call may leave out. They are SAC's."""

from typing import Any

from baselines.sac import defaults as sac
from baselines.sac.defaults import ENV_PRESETS, classic_control, mujoco, other, other_large, scales_rewards  # noqa: F401

__all__ = ["classic_control", "mujoco", "other", "other_large"]

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = sac.SEARCH_SPACE | {"dropped_quantiles": [0, 1, 2, 5]}
