"""The run has no presets of its own. Each learner gets its algorithm's for envs of no known family."""

from typing import Any

__all__ = ["other"]

ENV_PRESETS: dict[str, dict[str, Any]] = {"other": {}}


def other() -> dict[str, Any]:
    return {"network": "mlp"}  # it stands for no choice, whatever the observations are
