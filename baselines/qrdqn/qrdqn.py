"""DQN by quantile regression (Dabney et al., 2017, arXiv:1710.10044)."""

from collections.abc import Sequence
from typing import Any

from baselines._arguments import Count, Fraction, Natural, NonNegative, PathLike, Positive, Scheduled, Seed, checked
from baselines._distributional.options import with_shared_meanings
from baselines._distributional.training import train
from baselines._training.options import RunOptions
from baselines.qrdqn._model import Model

__all__ = ["learn"]


@checked
@with_shared_meanings
def learn(
    *,
    network: Any = "mlp",
    env: Any,
    total_timesteps: Natural,
    seed: Seed | None = None,
    num_quantiles: Count = 201,
    kappa: NonNegative = 0.0,
    lr: Scheduled = 5e-5,
    adam_epsilon: Positive = 0.01 / 32,
    max_grad_norm: Positive | None = 10,
    gamma: Fraction = 0.99,
    n_step: Count = 1,
    double_q: bool = False,
    hiddens: Sequence[Count] = (512,),
    dueling: bool = False,
    noisy_sigma: Positive | None = None,
    exploration_fraction: NonNegative = 0.1,
    exploration_final_eps: Fraction = 0.01,
    exploration_spread: NonNegative | None = None,
    batch_size: Count = 32,
    buffer_size: Count = 1_000_000,
    prioritized_replay: bool = False,
    prioritized_replay_alpha: NonNegative = 0.5,
    prioritized_replay_beta0: Fraction = 0.4,
    learning_starts: Natural = 50_000,
    train_freq: Count = 4,
    gradient_steps: Count = 1,
    target_update_interval: Count = 10_000,
    mask_actions: bool = False,
    log_interval: Count = 10_000,
    load_path: PathLike | None = None,
    options: RunOptions | None = None,
    **network_kwargs: Any,
) -> Model:
    """Learn fixed quantiles of the return for Discrete actions, and return the model.

    Each quantile regresses on all those of the next state, shifted by the rewards and shrunk by the discount.

    Args:
        num_quantiles: Equally likely returns that are learned for each action.
    """
    return train(Model, dict(locals()), "num_quantiles", "kappa")
