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
    "action_noise": {"low": 0.05, "high": 0.5, "log": True},
    "target_update_period": {"low": 10, "high": 250, "log": True},
}


def classic_control() -> dict[str, Any]:
    # With fewer random steps and longer returns, Pendulum's actor often sticks at full torque in one direction.
    steadier = {"learning_starts": 5000, "n_step": 3}
    return {**_small(), **steadier, "num_hidden": 64, "gamma": 0.98}


def dm_control() -> dict[str, Any]:
    """The suite's rewards run from 0 to 1."""
    return {**_small(), "num_hidden": 128, "v_min": 0, "v_max": 100}


def mujoco() -> dict[str, Any]:
    return {"network": "ln_mlp", "lr": 3e-4, "action_noise": 0.2}


def other() -> dict[str, Any]:
    """For envs of no known family."""
    return {**classic_control(), "gamma": 0.99, "learning_starts": 1000, "gradient_steps": 32}


def other_large() -> dict[str, Any]:
    return {"network": "ln_mlp"}


def other_images() -> dict[str, Any]:
    return {}


def _small() -> dict[str, Any]:
    return {
        "network": "ln_mlp",
        "num_layers": 2,
        "batch_size": 128,
        "lr": 1e-3,
        "target_update_period": 25,
        "train_freq": 64,
        "gradient_steps": 16,
    }


def scales_rewards(keywords: dict[str, Any]) -> bool:
    """The atoms follow the returns, and v_min and v_max are in the env's units."""
    return False
