"""The command line's presets: for each family of envs, the keywords that it passes to `learn`."""

from typing import Any

__all__ = ["other"]

# The policy standardises its observations by itself.
_ENV_PRESETS: dict[str, dict[str, Any]] = {}


def other() -> dict[str, Any]:
    """For envs of every family."""
    return {"num_hidden": 100, "lr": 1e-3}
