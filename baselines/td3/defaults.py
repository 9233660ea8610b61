"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

from baselines.kit import Formula, normalized_unless_known

__all__ = ["classic_control", "mujoco", "other", "other_images", "other_large", "with_hindsight"]

ENV_PRESETS = normalized_unless_known(mujoco={"normalize": True})
# Values near 1 would be lost in the jitter of steps this large.
NORMALIZER = {"sparse": True, "return_std": 5.0}
# Each input adds to that jitter.
LARGE_NORMALIZER = {"sparse": True, "return_std": 20.0}
SET_TOGETHER = ("train_freq", "gradient_steps")

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = {
    "lr": {"low": 5e-5, "high": 5e-3, "log": True},
    "gamma": [0.9, 0.95, 0.98, 0.99, 0.995, 0.999],
    "n_step": [1, 3, 5],
    "batch_size": [64, 128, 256],
    "tau": {"low": 0.002, "high": 0.1, "log": True},
    "num_hidden": [64, 128, 256],
    "action_noise": {"low": 0.05, "high": 0.5, "log": True},
    "target_noise": {"low": 0.05, "high": 0.4, "log": True},
}


def classic_control() -> dict[str, Any]:
    return {
        "num_hidden": 64,
        "batch_size": 128,
        "lr": Formula("lambda f: 2e-3 * f"),
        "gamma": 0.98,
        "tau": 0.05,
        "train_freq": 8,
        "gradient_steps": 8,
        "learning_starts": 1000,
    }


def mujoco() -> dict[str, Any]:
    """A small part of the paper's arithmetic for each env step, in larger steps of the weights and the targets."""
    return {
        "num_hidden": 128,
        "lr": Formula("lambda f: 2e-3 * f"),
        "tau": 0.04,
        "train_freq": 32,
        "gradient_steps": 8,
        "n_step": None,
        "learning_starts": 5000,
        "output_l2": 0.1,
    }


def other() -> dict[str, Any]:
    """For envs of no known family."""
    return {**classic_control(), "gamma": 0.99}


def other_large() -> dict[str, Any]:
    return mujoco()


def other_images() -> dict[str, Any]:
    return {}


def with_hindsight() -> dict[str, Any]:
    """On top of the family's."""
    return {
        "gamma": 0.95,
        "lr": 1e-3,
        "tau": 0.02,
        "learning_starts": 1000,
        "n_step": 1,
        "output_l2": 0.0,
        "gradient_steps": 8,
        "train_freq": 8,
    }
