"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

from baselines.kit import Formula, normalized_unless_known

__all__ = ["atari", "classic_control", "other", "retro"]

ENV_PRESETS = normalized_unless_known(classic_control={"num_env": 8})


def classic_control() -> dict[str, Any]:
    return {
        "activation": "relu",
        "hiddens": [64],
        "lr": Formula("lambda f: 1e-3 * f"),
        "n_step": 5,
        "batch_size": 64,
        "buffer_size": 100_000,
        "learning_starts": 1000,
        "train_freq": 64,
        "gradient_steps": 8,
        "target_update_interval": 256,
        "num_quantiles": 8,
        "num_target_quantiles": 8,
        "num_action_quantiles": 8,
        "num_cosines": 16,
    }


def atari() -> dict[str, Any]:
    """The paper's loss, for clipped rewards. The sizes and rates of `learn` are those for Atari already."""
    return {"network": "conv_only", "kappa": 1.0}


def other() -> dict[str, Any]:
    """For envs of no known family. More quantiles and cosines weigh rare outcomes more exactly."""
    return classic_control() | {"num_action_quantiles": 32, "num_cosines": 64}


retro = atari
