"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

from baselines.kit import Formula, normalized_unless_known

__all__ = ["atari", "classic_control", "other", "other_images", "retro"]

# Each env has a rate of exploration.
ENV_PRESETS = normalized_unless_known(
    **{name: {"num_env": 16} for name in ("atari", "retro", "other")},
    classic_control={"num_env": 16, "normalize": True},
)

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = {
    "lr": {"low": 3e-5, "high": 5e-3, "log": True},
    "gamma": [0.9, 0.95, 0.98, 0.99, 0.995, 0.999],
    "n_step": [1, 3, 5],
    "batch_size": [64, 128, 256, 512],
    "exploration_eps": {"low": 0.1, "high": 0.9},
    "num_hidden": [32, 64, 128, 256],
    "target_update_period": {"low": 16, "high": 2_500, "log": True},
}


def atari() -> dict[str, Any]:
    return {"network": "conv_only", "buffer_size": 1_000_000}


def retro() -> dict[str, Any]:
    return atari()


def classic_control() -> dict[str, Any]:
    return {
        "activation": "relu",
        "hiddens": [64],
        "lr": Formula("lambda f: 1e-3 * f"),
        "n_step": 5,
        "batch_size": 64,
        "buffer_size": 1_000_000,
        "learning_starts": 1000,
        "train_freq": 32,
        "gradient_steps": 8,
        "target_update_period": 64,
    }


def other() -> dict[str, Any]:
    """For envs of no known family."""
    return classic_control()


def other_images() -> dict[str, Any]:
    return {**classic_control(), "buffer_size": 100_000}
