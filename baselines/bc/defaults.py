"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

from baselines.kit import normalized_unless_known

__all__ = ["other"]

ENV_PRESETS = normalized_unless_known()


def other() -> dict[str, Any]:
    """For envs of every family."""
    return {"num_hidden": 100, "lr": 1e-3}
