"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

from baselines.kit import Formula, usable_cores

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

# How the envs are set up, unless the call says otherwise.
ENV_PRESETS: dict[str, dict[str, Any]] = {
    "mujoco": {"normalize": True},
    "classic_control": {"num_env": 8, "normalize": True},
    "toy_text": {"num_env": 8, "normalize": True},
    "box2d": {"num_env": 8, "normalize": True},
    "atari": {"num_env": 8},
    "retro": {"num_env": usable_cores()},  # each emulator needs a process of its own
    "other": {"normalize": True},
}

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = {
    "lr": {"low": 3e-5, "high": 1e-2, "log": True},
    "gamma": [0.9, 0.95, 0.98, 0.99, 0.995, 0.999],
    "lam": [0.8, 0.9, 0.95, 0.98, 1.0],
    "nsteps": [32, 64, 128, 256, 512, 1024, 2048],
    "nminibatches": [1, 2, 4, 8, 16, 32],
    "noptepochs": [3, 5, 10, 20],
    "cliprange": [0.1, 0.2, 0.3],
    "ent_coef": {"low": 1e-6, "high": 0.1, "log": True},
    "num_hidden": [32, 64, 128, 256],
}


def mujoco() -> dict[str, Any]:
    return {
        "nsteps": 2048,
        "nminibatches": 32,
        "noptepochs": 10,
        "log_interval": 1,
        "lr": Formula("lambda f: 3e-4 * f"),
        "value_network": "copy",
    }


def atari() -> dict[str, Any]:
    return {
        "nsteps": 128,
        "nminibatches": 4,
        "noptepochs": 4,
        "log_interval": 1,
        "ent_coef": 0.01,
        "lr": Formula("lambda f: 2.5e-4 * f"),
        "cliprange": 0.1,
    }


def retro() -> dict[str, Any]:
    return atari()


def classic_control() -> dict[str, Any]:
    # Independent pushes cancel, so a policy can learn to save its effort before it has ever met the goal.
    return {**_small(), "noise_hold": Formula("lambda f: 0.9 * f**16")}


def toy_text() -> dict[str, Any]:
    # Early on, entropy keeps the policy from avoiding penalties before it has met the goal. Later it would blur it.
    return {**_small(), "noptepochs": 4, "lam": 0.8, "ent_coef": Formula("lambda f: f**4")}


def box2d() -> dict[str, Any]:
    return {**_small(), "nsteps": 512, "nminibatches": 32, "gamma": 0.995}


def other() -> dict[str, Any]:
    """For envs of no known family."""
    return {**classic_control(), "nsteps": 1024, "log_interval": 1}


def other_large() -> dict[str, Any]:
    return {**mujoco(), "cliprange_vf": False}


def other_images() -> dict[str, Any]:
    return {**_small(), "nsteps": 512, "noptepochs": 4, "ent_coef": 0.01, "value_network": "shared", "log_interval": 1}


def other_states() -> dict[str, Any]:
    return {**toy_text(), "nsteps": 1024, "log_interval": 1}


def _small() -> dict[str, Any]:
    return {
        "nsteps": 128,
        "nminibatches": 8,
        "noptepochs": 10,
        "lr": Formula("lambda f: 1e-3 * f"),
        "cliprange_vf": False,
        "value_network": "copy",
    }
