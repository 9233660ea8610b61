"""HER's parameters as a dict. Each is also a keyword of `her.learn`, which explains it."""

from typing import Any

__all__ = ["DEFAULT_PARAMS"]

DEFAULT_PARAMS: dict[str, Any] = {
    "max_u": 1.0,
    "layers": 3,
    "hidden": 256,
    "Q_lr": 0.001,
    "pi_lr": 0.001,
    "buffer_size": 1_000_000,
    "polyak": 0.95,
    "action_l2": 1.0,
    "clip_obs": 200.0,
    "relative_goals": False,
    "n_cycles": 50,
    "n_batches": 40,
    "batch_size": 256,
    "n_test_rollouts": 10,
    "test_with_polyak": False,
    "random_eps": 0.3,
    "noise_eps": 0.2,
    "replay_strategy": "future",
    "replay_k": 4,
    "norm_eps": 0.01,
    "norm_clip": 5.0,
    "bc_loss": 0,
    "q_filter": 0,
    "num_demo": 100,
    "demo_batch_size": 128,
    "prm_loss_weight": 0.001,
    "aux_loss_weight": 0.0078,
}
"""An entry that you change becomes the default of later calls. `learn` itself never changes one."""
