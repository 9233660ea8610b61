"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

from baselines.kit import normalized_unless_known

__all__ = ["other"]

ENV_PRESETS = normalized_unless_known()

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = {
    "lr": {"low": 3e-5, "high": 1e-2, "log": True},
    "batch_size": [32, 64, 128, 256],
    "num_layers": [1, 2, 3],
    "num_hidden": [32, 64, 100, 256],
}


def other() -> dict[str, Any]:
    """For envs of every family."""
    return {"num_hidden": 100, "lr": 1e-3}
