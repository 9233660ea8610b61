"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

from baselines.kit import normalized_unless_known

__all__ = ["classic_control", "dm_control", "mujoco", "other", "other_large"]

ENV_PRESETS = normalized_unless_known(classic_control={"num_env": 4}, dm_control={"num_env": 4})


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
    return {}
