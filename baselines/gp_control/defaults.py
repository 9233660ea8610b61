"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

__all__ = ["other"]

# The agent scales by its own transitions, and the cost needs the env's units.
ENV_PRESETS: dict[str, dict[str, Any]] = {"other": {}}

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = {
    "lr": {"low": 3e-3, "high": 0.1, "log": True},
    "horizon": [10, 20, 40, 80],
    "gradient_steps": [10, 20, 40, 80],
    "action_noise": {"low": 0.03, "high": 0.5, "log": True},
    "num_hidden": [10, 20, 40, 80],
}


def other() -> dict[str, Any]:
    """For all envs."""
    return {}
