"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

from baselines.kit import Formula, usable_cores

__all__ = ["atari", "classic_control", "other", "other_images", "retro"]

# How the envs are set up, unless the call says otherwise.
ENV_PRESETS: dict[str, dict[str, Any]] = {
    "atari": {"num_env": 32},
    "retro": {"num_env": usable_cores()},  # each emulator needs a process of its own
    "other": {"num_env": 8, "normalize": True},
}

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = {
    "lr": {"low": 5e-5, "high": 1e-2, "log": True},
    "gamma": [0.9, 0.95, 0.98, 0.99, 0.995, 0.999],
    "lam": [0.8, 0.9, 0.95, 1.0],
    "nsteps": [10, 20, 40, 80],
    "ent_coef": {"low": 1e-6, "high": 0.1, "log": True},
    "num_hidden": [32, 64, 128, 256],
}


def atari() -> dict[str, Any]:
    return {"lr": Formula("lambda f: 6e-4 * f")}


def retro() -> dict[str, Any]:
    return atari()


def classic_control() -> dict[str, Any]:
    return other()


def other() -> dict[str, Any]:
    """For envs of no known family."""
    return {
        "batch_size": 8,
        "lr": Formula("lambda f: 3e-3 * f"),
        "lam": 0.9,  # whole returns are too noisy for batches this small
        "ent_coef": 0.0,
        "bound_coef": 0.01,
        "value_network": "copy",
    }


def other_images() -> dict[str, Any]:
    return {**atari(), "batch_size": 8}
