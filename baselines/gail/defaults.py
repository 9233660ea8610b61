"""The command line's presets: for each family of envs, the keywords that it passes to `learn`."""

from typing import Any

__all__ = ["other"]

# The policy and the discriminator standardise their observations by themselves.
_ENV_PRESETS: dict[str, dict[str, Any]] = {"classic_control": {"num_env": 8}}


def other() -> dict[str, Any]:
    """For envs of no known family."""
    return {"g_step": 1, "d_step": 8}
