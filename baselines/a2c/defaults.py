"""The command line's presets: for each family of envs, the keywords that it passes to `learn`."""

from typing import Any

__all__ = ["atari", "classic_control", "other"]

# How the envs are set up, unless a flag says otherwise.
_ENV_PRESETS: dict[str, dict[str, Any]] = {
    "atari": {"num_env": 16},
    "other": {"num_env": 8, "normalize": True},
}


def atari() -> dict[str, Any]:
    return {}


def classic_control() -> dict[str, Any]:
    return other()


def other() -> dict[str, Any]:
    return {"value_network": "copy", "ent_coef": 0.0, "lr": 2e-3, "nsteps": 8}
