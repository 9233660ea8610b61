"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

from baselines.kit import Formula, normalized_unless_known

__all__ = ["classic_control", "mujoco", "other", "other_images", "other_large"]

ENV_PRESETS = normalized_unless_known(mujoco={"normalize": True})
# Values near 1 would be lost in the jitter of steps this large.
NORMALIZER = {"sparse": True, "return_std": 5.0}

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = {
    "actor_lr": {"low": 3e-5, "high": 3e-3, "log": True},
    "critic_lr": {"low": 1e-4, "high": 5e-3, "log": True},
    "gamma": [0.9, 0.95, 0.98, 0.99, 0.995, 0.999],
    "n_step": [1, 3, 5],
    "batch_size": [64, 128, 256],
    "tau": {"low": 0.002, "high": 0.1, "log": True},
    "num_hidden": [64, 128, 256],
    "noise_type": ["normal_0.1", "normal_0.3", "ou_0.2", "adaptive-param_0.2"],
}


def classic_control() -> dict[str, Any]:
    return other_images() | {
        "num_hidden": 64,
        "batch_size": 128,
        "gamma": 0.98,
        "actor_lr": Formula("lambda f: 1e-3 * f"),
        "critic_lr": Formula("lambda f: 3e-3 * f"),
        "tau": 0.05,
    }


def mujoco() -> dict[str, Any]:
    """A small part of the usual arithmetic for each env step, in larger steps of the weights and the targets."""
    return other_images() | {
        "num_hidden": 128,
        "layer_norm": True,  # without it, the critic can run away at these rates
        "noise_type": "normal_0.2",
        "actor_lr": Formula("lambda f: 5e-4 * f"),
        "critic_lr": Formula("lambda f: 2e-3 * f"),
        "tau": 0.02,
        "nb_train_steps": 12,
        "n_step": None,
        "learning_starts": 5000,
    }


def other() -> dict[str, Any]:
    """For envs of no known family."""
    return classic_control() | {"gamma": 0.99}


def other_large() -> dict[str, Any]:
    return mujoco()


def other_images() -> dict[str, Any]:
    return {
        "num_hidden": 256,
        "activation": "relu",
        "noise_type": "normal_0.1",
        "critic_l2_reg": 0.0,
        "actor_lr": 3e-4,
        "critic_lr": 3e-4,
        "batch_size": 256,
        "tau": 0.005,
        "nb_rollout_steps": 50,
        "nb_train_steps": 50,
        "nb_epoch_cycles": 40,
        "learning_starts": 1000,
    }
