"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

from baselines.kit import Formula

__all__ = ["other", "other_states"]

# The features scale observations, and the weights follow the size of rewards.
ENV_PRESETS: dict[str, dict[str, Any]] = {"other": {}}

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = {
    "lr": {"low": 0.02, "high": 1.0, "log": True},
    "gamma": [0.9, 0.95, 0.98, 0.99, 0.995, 0.999],
    "lam": [0.5, 0.8, 0.9, 0.95],
    "epsilon": {"low": 0.005, "high": 0.5, "log": True},
}


def other() -> dict[str, Any]:
    """For classic control, and for envs of no known family."""
    return {"lr": Formula("lambda f: 0.3 * f"), "epsilon": Formula("lambda f: 0.2 * f * f")}


def other_states() -> dict[str, Any]:
    # Longer traces would mostly pass on the random actions' penalties.
    return {**other(), "lam": 0.5}
