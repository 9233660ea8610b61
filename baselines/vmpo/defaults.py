"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

from baselines.kit import Formula

__all__ = ["classic_control", "other", "other_images"]

ENV_PRESETS: dict[str, dict[str, Any]] = {
    "classic_control": {"num_env": 8, "normalize": True},
    "other": {"normalize": True},
}

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = {
    "lr": {"low": 3e-5, "high": 1e-2, "log": True},
    "gamma": [0.9, 0.95, 0.98, 0.99, 0.995, 0.999],
    "lam": [0.8, 0.9, 0.95, 0.98, 1.0],
    "nsteps": [64, 128, 256, 512, 1024, 2048],
    "noptepochs": [3, 5, 10, 20],
    "num_hidden": [32, 64, 128, 256],
    "dual_lr": {"low": 0.003, "high": 0.1, "log": True},
    "epsilon": {"low": 0.01, "high": 0.3, "log": True},
    "epsilon_policy": {"low": 0.002, "high": 0.1, "log": True},
}


def classic_control() -> dict[str, Any]:
    return {
        "nsteps": 128,
        "nminibatches": 4,
        "noptepochs": 10,
        "lr": Formula("lambda f: 1e-3 * f"),
        "dual_lr": 0.03,
        "lam": 0.95,
        "epsilon": 0.1,
        "epsilon_policy": 0.02,
        "epsilon_std": 5e-4,
        "init_alpha": 1.0,
        "popart_rate": 0.01,
        "value_network": "copy",
    }


def other() -> dict[str, Any]:
    """For envs of any other family."""
    return {**classic_control(), "nsteps": 1024}


def other_images() -> dict[str, Any]:
    return {**other(), "nsteps": 512, "noptepochs": 4, "value_network": "shared"}
