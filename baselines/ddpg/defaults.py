"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

from baselines.kit import normalized_unless_known

__all__ = ["classic_control", "mujoco", "other", "other_large"]

ENV_PRESETS = normalized_unless_known()

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = {
    "actor_lr": {"low": 3e-5, "high": 3e-3, "log": True},
    "critic_lr": {"low": 1e-4, "high": 5e-3, "log": True},
    "gamma": [0.9, 0.95, 0.98, 0.99, 0.995, 0.999],
    "n_step": [1, 3, 5],
    "batch_size": [64, 128, 256],
    "tau": {"low": 0.002, "high": 0.05, "log": True},
    "num_hidden": [64, 128, 256],
    "noise_type": ["normal_0.1", "normal_0.3", "ou_0.2", "adaptive-param_0.2"],
}


def classic_control() -> dict[str, Any]:
    return other_large() | {"num_hidden": 64, "batch_size": 128, "gamma": 0.98, "actor_lr": 1e-3, "critic_lr": 1e-3}


def mujoco() -> dict[str, Any]:
    return other_large() | {"learning_starts": 10_000}


def other() -> dict[str, Any]:
    """For envs of no known family."""
    return classic_control() | {"gamma": 0.99}


def other_large() -> dict[str, Any]:
    return {
        "num_hidden": 256,
        "activation": "relu",
        "noise_type": "normal_0.1",
        "critic_l2_reg": 0.0,
        "actor_lr": 3e-4,
        "critic_lr": 3e-4,
        "batch_size": 256,
        "tau": 0.005,
        "nb_rollout_steps": 50,
        "nb_train_steps": 50,
        "nb_epoch_cycles": 40,
        "learning_starts": 1000,
    }
