"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

from baselines.kit import normalized_unless_known

__all__ = ["other"]

ENV_PRESETS = normalized_unless_known(classic_control={"num_env": 8})


def other() -> dict[str, Any]:
    """For envs of no known family."""
    return {"g_step": 1, "d_step": 8}
