"""The presets: for each family of envs, the keywords of `learn` that a call may leave out. They are SAC's."""

from typing import Any

from baselines.sac import defaults as sac
from baselines.sac.defaults import (  # noqa: F401
    ENV_PRESETS,
    LARGE_NORMALIZER,
    NORMALIZER,
    SET_TOGETHER,
    classic_control,
    mujoco,
    other,
    other_images,
    other_large,
    scales_rewards,
    with_hindsight,
)

__all__ = ["classic_control", "mujoco", "other", "other_images", "other_large", "with_hindsight"]

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = sac.SEARCH_SPACE | {"dropped_quantiles": [0, 1, 2, 5]}
