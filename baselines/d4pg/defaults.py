"""The command line's presets: for each family of envs, the keywords that it passes to `learn`."""

from typing import Any

__all__ = ["classic_control", "dm_control", "mujoco", "other"]

# Not normalised: a replay would mix observations of different scales.
_ENV_PRESETS: dict[str, dict[str, Any]] = {"classic_control": {"num_env": 4}, "dm_control": {"num_env": 4}}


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
