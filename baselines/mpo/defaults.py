"""The command line's presets: for each family of envs, the keywords that it passes to `learn`."""

from typing import Any

__all__ = ["classic_control", "dm_control", "other"]

_ENV_PRESETS: dict[str, dict[str, Any]] = {"classic_control": {"num_env": 4}, "dm_control": {"num_env": 4}}


def classic_control() -> dict[str, Any]:
    return {
        "network": "ln_mlp",
        "num_layers": 2,
        "num_hidden": 64,
        "batch_size": 64,
        "lr": 1e-3,
        "dual_lr": 0.05,
        "gamma": 0.98,
        "epsilon_policy": 0.01,
        "target_update_interval": 25,
        "train_freq": 64,
        "gradient_steps": 8,
    }


def dm_control() -> dict[str, Any]:
    return classic_control()


def other() -> dict[str, Any]:
    """For envs of no known family."""
    return {"network": "ln_mlp"}
