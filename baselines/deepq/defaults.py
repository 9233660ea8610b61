"""The command line's presets: for each family of envs, the keywords that it passes to `learn`."""

from typing import Any

from baselines._formulas import Formula

__all__ = ["atari", "classic_control", "other", "retro", "toy_text"]

# No env is normalised: a replay would mix observations of different scales.
_ENV_PRESETS: dict[str, dict[str, Any]] = {"classic_control": {"num_env": 4}, "toy_text": {"num_env": 4}}


def atari() -> dict[str, Any]:
    return {
        "network": "conv_only",
        "lr": 1e-4,
        "buffer_size": 10_000,
        "exploration_final_eps": 0.01,
        "train_freq": 4,
        "learning_starts": 10_000,
        "target_network_update_freq": 1000,
        "gamma": 0.99,
        "prioritized_replay": True,
        "dueling": True,
    }


def retro() -> dict[str, Any]:
    return atari()


def classic_control() -> dict[str, Any]:
    return {
        "activation": "relu",
        "hiddens": [64],
        "lr": Formula("lambda f: 1e-3 * f"),
        "gamma": 0.99,
        "n_step": 5,
        "batch_size": 64,
        "buffer_size": 100_000,
        "train_freq": 32,
        "gradient_steps": 8,
        "target_network_update_freq": 256,
        "exploration_fraction": 0.2,
    }


def toy_text() -> dict[str, Any]:
    # Goals are found by chance here, and longer returns would mostly sum the random actions' penalties.
    changes = {"n_step": 1, "gamma": 0.95, "lr": 3e-3, "exploration_fraction": 0.5}
    return {**classic_control(), **changes, "batch_size": 128, "gradient_steps": 4}


def other() -> dict[str, Any]:
    """For envs of no known family."""
    return classic_control()
