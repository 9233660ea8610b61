"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

from baselines.kit import Formula, usable_cores

__all__ = ["atari", "other", "other_images", "other_states", "retro"]

ENV_PRESETS: dict[str, dict[str, Any]] = {
    "atari": {"num_env": 128},
    "retro": {"num_env": usable_cores()},  # each emulator needs a process of its own
    "other": {"num_env": 32, "normalize": True},
}

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = {
    "lr": {"low": 1e-4, "high": 1e-2, "log": True},
    "gamma": [0.9, 0.95, 0.98, 0.99, 0.995, 0.999],
    "lam": [0.3, 0.5, 0.65, 0.8, 0.95],
    "nsteps": [16, 32, 64, 128],
    "nminibatches": [2, 4, 8, 16],
    "noptepochs": [1, 2, 4, 8],
    "exploration_fraction": {"low": 0.05, "high": 0.6},
    "exploration_final_eps": {"low": 0.005, "high": 0.2, "log": True},
    "num_hidden": [32, 64, 128, 256],
}


def atari() -> dict[str, Any]:
    return {"nsteps": 32, "nminibatches": 32, "noptepochs": 2, **_exploring(0.1, 0.001)}


def retro() -> dict[str, Any]:
    return {"noptepochs": 2, **_exploring(0.1, 0.01)}


def other() -> dict[str, Any]:
    """For classic control, and for envs of no known family."""
    return {"lr": Formula("lambda f: 3e-3 * f"), **_exploring(0.2, 0.05)}


def other_images() -> dict[str, Any]:
    return {**other(), "gamma": 0.97, "lam": 0.5, "nminibatches": 8, "noptepochs": 2, **_exploring(0.1, 0.05)}


def other_states() -> dict[str, Any]:
    # Goals are found by chance here, and longer returns would mostly sum the random actions' penalties.
    return {**other(), "lam": 0.3, **_exploring(0.5, 0.05)}


def _exploring(fraction: float, final_eps: float) -> dict[str, Any]:
    return {"exploration_fraction": fraction, "exploration_final_eps": final_eps}
