"""The command line's presets: for each family of envs, the keywords that it passes to `learn`."""

from typing import Any

from baselines._presets import normalized_unless_known

__all__ = ["other"]

_ENV_PRESETS = normalized_unless_known()


def other() -> dict[str, Any]:
    """For envs of every family."""
    return {"num_hidden": 100, "lr": 1e-3}
