"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

from baselines.kit import Formula, normalized_unless_known

__all__ = ["atari", "classic_control", "other", "retro"]

ENV_PRESETS = normalized_unless_known(**{name: {"num_env": 16} for name in __all__})  # each with a rate of exploration

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = {
    "lr": {"low": 5e-5, "high": 1e-2, "log": True},
    "gamma": [0.95, 0.98, 0.99, 0.997],
    "n_step": [1, 3, 5],
    "batch_size": [16, 32, 64],
    "exploration_final_eps": {"low": 0.01, "high": 0.4, "log": True},
    "target_update_period": {"low": 16, "high": 2_500, "log": True},
}


def atari() -> dict[str, Any]:
    return {"network": "cnn"}


def classic_control() -> dict[str, Any]:
    return {
        "num_layers": 1,
        "num_hidden": 32,
        "activation": "relu",
        "nlstm": 32,
        "hiddens": [32],
        "burn_in": 4,
        "sequence_length": 8,
        "lr": Formula("lambda f: 3e-3 * f"),
        "adam_epsilon": 1e-6,
        "batch_size": 32,
        "buffer_size": 100_000,
        "prioritized_replay_alpha": 0.6,
        "learning_starts": 1000,
        "train_freq": 128,
        "gradient_steps": 4,
        "target_update_period": 32,
        "exploration_fraction": 0.1,
    }


def other() -> dict[str, Any]:
    """For envs of no known family, which may need a longer memory."""
    return classic_control() | {"burn_in": 8, "sequence_length": 32, "batch_size": 16, "gradient_steps": 2}


retro = atari
