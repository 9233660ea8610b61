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


def atari() -> dict[str, Any]:
    return {}


def retro() -> dict[str, Any]:
    return atari()


def classic_control() -> dict[str, Any]:
    return other()


def other() -> dict[str, Any]:
    """For envs of any other family."""
    return {"nsteps": 8, "lr": 2e-3, "ent_coef": 0.0, "value_network": "copy"}
