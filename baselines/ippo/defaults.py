"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

from baselines.kit import Formula

__all__ = ["other", "other_images", "with_self_play"]

ENV_PRESETS = {"other": {"num_env": 16}}

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = {
    "lr": {"low": 1e-4, "high": 1e-2, "log": True},
    "gamma": [0.9, 0.95, 0.98, 0.99, 0.995],
    "lam": [0.8, 0.9, 0.95, 1.0],
    "nsteps": [32, 64, 128, 256, 512],
    "nminibatches": [1, 2, 4, 8],
    "noptepochs": [3, 5, 10, 15],
    "ent_coef": {"low": 1e-4, "high": 0.1, "log": True},
    "num_hidden": [32, 64, 128, 256],
}


def other() -> dict[str, Any]:
    return {**_updates(), "lr": Formula("lambda f: 2e-3 * f"), "num_hidden": 128, "activation": "relu"}


def other_images() -> dict[str, Any]:
    return {**_updates(), "lr": Formula("lambda f: 5e-4 * f"), "noptepochs": 4}


def with_self_play() -> dict[str, Any]:
    """On top of the family's. Without the entropy, a policy never meets the positions that another opponent makes."""
    return {"ent_coef": 0.1}


def _updates() -> dict[str, Any]:
    return {"nsteps": 64, "noptepochs": 8, "nminibatches": 4, "cliprange_vf": False}
