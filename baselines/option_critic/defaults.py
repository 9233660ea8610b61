"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

from baselines.ppo2 import defaults as ppo2

__all__ = [
    "atari",
    "box2d",
    "classic_control",
    "mujoco",
    "other",
    "other_images",
    "other_large",
    "other_states",
    "retro",
    "toy_text",
]

ENV_PRESETS = ppo2.ENV_PRESETS

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = ppo2.SEARCH_SPACE | {"num_options": [2, 4, 8], "deliberation_cost": [0.0, 0.01, 0.05]}

_SHARED = ("nsteps", "nminibatches", "noptepochs", "lr", "gamma", "lam", "cliprange", "ent_coef", "value_network")


def _from(preset: dict[str, Any]) -> dict[str, Any]:
    """PPO2's settings, with its default for the actions' entropy."""
    return {"ent_coef": 0.0} | {name: preset[name] for name in (*_SHARED, "log_interval") if name in preset}


def atari() -> dict[str, Any]:
    return _from(ppo2.atari())


def box2d() -> dict[str, Any]:
    return _from(ppo2.box2d())


def classic_control() -> dict[str, Any]:
    return _from(ppo2.classic_control())


def mujoco() -> dict[str, Any]:
    return _from(ppo2.mujoco())


def other() -> dict[str, Any]:
    return _from(ppo2.other())


def other_images() -> dict[str, Any]:
    return _from(ppo2.other_images())


def other_large() -> dict[str, Any]:
    return _from(ppo2.other_large())


def other_states() -> dict[str, Any]:
    return _from(ppo2.other_states())


def retro() -> dict[str, Any]:
    return _from(ppo2.retro())


def toy_text() -> dict[str, Any]:
    return _from(ppo2.toy_text())
