"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

from baselines.kit import normalized_unless_known

__all__ = ["classic_control", "dm_control", "mujoco", "other", "other_images", "other_large"]

ENV_PRESETS = normalized_unless_known(classic_control={"num_env": 4}, dm_control={"num_env": 4})

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = {
    "lr": {"low": 5e-5, "high": 5e-3, "log": True},
    "gamma": [0.9, 0.95, 0.98, 0.99, 0.995, 0.999],
    "n_step": [1, 3, 5],
    "batch_size": [64, 128, 256],
    "num_hidden": [64, 128, 256],
    "dual_lr": {"low": 0.003, "high": 0.1, "log": True},
    "epsilon": {"low": 0.01, "high": 0.3, "log": True},
    "epsilon_policy": {"low": 5e-4, "high": 0.05, "log": True},
    "target_update_period": {"low": 10, "high": 250, "log": True},
}


def classic_control() -> dict[str, Any]:
    """The family has both kinds of action, so nothing here is for Box actions alone."""
    return {
        "network": "ln_mlp",
        "num_layers": 2,
        "num_hidden": 64,
        "batch_size": 64,
        "lr": 1e-3,
        "dual_lr": 0.05,
        "epsilon_policy": 0.01,
        "target_update_period": 25,
        "train_freq": 64,
        "gradient_steps": 8,
    }


def dm_control() -> dict[str, Any]:
    return classic_control()


def mujoco() -> dict[str, Any]:
    return {"network": "ln_mlp", "lr": 3e-4, "epsilon_policy": 0.01, "n_step": 4, "init_std": 0.5, "train_freq": 4}


def other() -> dict[str, Any]:
    """For envs of no known family."""
    return {**classic_control(), "gradient_steps": 16}


def other_large() -> dict[str, Any]:
    return {"network": "ln_mlp"}


def other_images() -> dict[str, Any]:
    return {}
