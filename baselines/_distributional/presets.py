"""What the presets of the four algorithms share."""

from typing import Any

from baselines._formulas import Formula
from baselines._presets import normalized_unless_known

ENV_PRESETS = normalized_unless_known(classic_control={"num_env": 8})


def for_games() -> dict[str, Any]:
    """The sizes and rates of `learn` are those for Atari."""
    return {"network": "conv_only"}


def for_small_tasks() -> dict[str, Any]:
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
    }
