"""The command line's presets: for each family of envs, the keywords that it passes to `learn`."""

from typing import Any

from baselines._presets import normalized_unless_known

__all__ = ["other"]

_ENV_PRESETS = normalized_unless_known(classic_control={"num_env": 8})


def other() -> dict[str, Any]:
    """For envs of no known family."""
    return {"g_step": 1, "d_step": 8}
