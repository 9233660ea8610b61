"""The command line's presets: for each family of envs, the keywords that it passes to `learn`."""

from typing import Any

__all__ = ["atari", "classic_control", "other", "retro"]

# How the envs are set up, unless a flag says otherwise.
_ENV_PRESETS: dict[str, dict[str, Any]] = {
    "atari": {"num_env": 16},
    "other": {"num_env": 8},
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
