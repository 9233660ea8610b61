"""The presets: for each family of envs, the keywords of `learn` that a call may leave out."""

from typing import Any

from baselines.kit import Formula, normalized_unless_known

__all__ = ["atari", "classic_control", "other", "other_large", "other_states", "retro", "toy_text", "with_hindsight"]

ENV_PRESETS = normalized_unless_known(classic_control={"num_env": 4, "normalize": True}, toy_text={"num_env": 4})

# What `baselines tune` searches.
SEARCH_SPACE: dict[str, Any] = {
    "lr": {"low": 3e-5, "high": 5e-3, "log": True},
    "gamma": [0.9, 0.95, 0.98, 0.99, 0.995, 0.999],
    "n_step": [1, 3, 5],
    "batch_size": [32, 64, 128, 256],
    "exploration_fraction": {"low": 0.02, "high": 0.5},
    "exploration_final_eps": {"low": 0.005, "high": 0.2, "log": True},
    "num_hidden": [32, 64, 128, 256],
    "target_network_update_freq": {"low": 128, "high": 10_000, "log": True},
}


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
        "buffer_size": 1_000_000,  # once the early failures have left the replay, the network forgets to avoid them
        "train_freq": 32,
        "gradient_steps": 8,
        "target_network_update_freq": 256,
        "exploration_fraction": 0.2,
        "huber": False,
    }


def toy_text() -> dict[str, Any]:
    # Goals are found by chance here, and longer returns would mostly sum the random actions' penalties.
    changes = {"n_step": 1, "gamma": 0.95, "lr": 3e-3, "exploration_fraction": 0.5}
    return {**classic_control(), **changes, "batch_size": 128, "gradient_steps": 4, "buffer_size": 100_000}


def other() -> dict[str, Any]:
    """For envs of no known family."""
    return classic_control()


def other_large() -> dict[str, Any]:
    return {**classic_control(), "buffer_size": 100_000}


def other_states() -> dict[str, Any]:
    return {**toy_text(), "gamma": 0.99}


def with_hindsight() -> dict[str, Any]:
    """On top of the family's."""
    return {"n_step": 1, "gamma": 0.95, "batch_size": 128, "hiddens": [128], "num_hidden": 128, "num_layers": 1}
