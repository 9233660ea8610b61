"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

from baselines.kit import usable_cores

__all__ = ["atari", "classic_control", "other", "retro"]

# How the envs are set up, unless the call says otherwise.
ENV_PRESETS: dict[str, dict[str, Any]] = {
    "atari": {"num_env": 16},
    "retro": {"num_env": usable_cores()},  # each emulator needs a process of its own
    "other": {"num_env": 8, "normalize": True},
}

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = {
    "lr": {"low": 3e-5, "high": 1e-2, "log": True},
    "gamma": [0.9, 0.95, 0.98, 0.99, 0.995, 0.999],
    "nsteps": [5, 8, 16, 32, 64],
    "ent_coef": {"low": 1e-6, "high": 0.1, "log": True},
    "vf_coef": {"low": 0.1, "high": 1.0, "log": True},
    "num_hidden": [32, 64, 128, 256],
}


def atari() -> dict[str, Any]:
    return {}


def retro() -> dict[str, Any]:
    return atari()


def classic_control() -> dict[str, Any]:
    return other()


def other() -> dict[str, Any]:
    """For envs of any other family."""
    # Normalised rewards make the policy's gradients so small that the usual epsilon would damp them.
    return {"lr": 2e-3, "epsilon": 1e-10, "ent_coef": 0.0, "bound_coef": 0.01, "value_network": "copy"}
