"""The command line's presets: for each family of envs, the keywords that it passes to `learn`."""

from typing import Any

from baselines._formulas import Formula

__all__ = ["atari", "classic_control", "other"]

# How the envs are set up, unless a flag says otherwise.
_ENV_PRESETS: dict[str, dict[str, Any]] = {
    "atari": {"num_env": 128},
    "classic_control": {"num_env": 8, "normalize": True},
    "other": {"num_env": 8, "normalize": True},
}


def atari() -> dict[str, Any]:
    return {"log_interval": 1}


def classic_control() -> dict[str, Any]:
    return {
        "gamma": 0.99,
        "init_rollouts": 4,
        "predictor_hidden": 64,
        "nminibatches": 8,
        "noptepochs": 10,
        "lr": Formula("lambda f: 1e-3 * f"),
        "cliprange": 0.2,
        "value_network": "copy",
    }


def other() -> dict[str, Any]:
    """For envs of no known family."""
    return classic_control()
