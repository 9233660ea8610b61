"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

from baselines.kit import normalized_unless_known

__all__ = ["atari", "classic_control", "other", "retro"]

ENV_PRESETS = normalized_unless_known(
    atari={"num_env": 16}, retro={"num_env": 8}, classic_control={"num_env": 8}, other={"num_env": 8}
)

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = {
    "lr": {"low": 3e-5, "high": 1e-2, "log": True},
    "gamma": [0.9, 0.95, 0.98, 0.99, 0.995, 0.999],
    "nsteps": [8, 20, 32, 64],
    "ent_coef": {"low": 1e-6, "high": 0.1, "log": True},
    "q_coef": {"low": 0.1, "high": 1.0, "log": True},
    "replay_ratio": [1, 2, 4, 8],
    "num_hidden": [32, 64, 128, 256],
}


def atari() -> dict[str, Any]:
    return {"lrschedule": "constant"}


def retro() -> dict[str, Any]:
    return atari()


def classic_control() -> dict[str, Any]:
    return other() | {"normalize_observations": True}


def other() -> dict[str, Any]:
    return {
        "value_network": "copy",
        "nsteps": 32,
        "lr": 2e-3,
        "buffer_size": 1024,
        "replay_start": 128,
        "log_interval": 20,
    }
