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
        "noisy_sigma": 0.5,
    }


def atari() -> dict[str, Any]:
    """The paper's range, for clipped rewards. The sizes and rates of `learn` are those for Atari already."""
    return {"network": "conv_only", "v_min": -10.0, "v_max": 10.0}


retro = atari
other = classic_control


def scales_rewards(keywords: dict[str, Any]) -> bool:
    """The atoms follow the returns, and v_min and v_max are in the env's units."""
    return False
