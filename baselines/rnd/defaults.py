"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

from baselines.kit import Formula, usable_cores

__all__ = ["atari", "classic_control", "other", "retro"]

# How the envs are set up, unless the call says otherwise.
ENV_PRESETS: dict[str, dict[str, Any]] = {
    "atari": {"num_env": 128},
    "retro": {"num_env": usable_cores()},  # each emulator needs a process of its own
    "other": {"num_env": 8, "normalize": True},
}

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = {
    "lr": {"low": 3e-5, "high": 1e-2, "log": True},
    "gamma": [0.9, 0.95, 0.98, 0.99, 0.995, 0.999],
    "lam": [0.8, 0.9, 0.95, 0.98, 1.0],
    "nminibatches": [1, 2, 4, 8, 16, 32],
    "noptepochs": [3, 5, 10, 20],
    "ent_coef": {"low": 1e-6, "high": 0.1, "log": True},
    "num_hidden": [32, 64, 128, 256],
    "nsteps": [32, 64, 128, 256],
    "int_coef": {"low": 0.05, "high": 4.0, "log": True},
    "int_gamma": [0.9, 0.99],
}


def atari() -> dict[str, Any]:
    return {"log_interval": 1}


def retro() -> dict[str, Any]:
    return atari()


def classic_control() -> dict[str, Any]:
    return {
        "gamma": 0.99,
        "init_rollouts": 4,
        "predictor_hidden": 64,
        "predictor_lr": 1e-4,  # a quicker one ends the bonus before the policy has followed it
        "nminibatches": 8,
        "noptepochs": 10,
        "lr": Formula("lambda f: 1e-3 * f"),
        "cliprange": 0.2,
        "ent_coef": 0.01,  # with less, the policy can settle on a dead end while that is still new
        "value_network": "copy",
    }


def other() -> dict[str, Any]:
    """For all other families, and for envs of none."""
    return classic_control()
