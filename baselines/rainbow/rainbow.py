"""Rainbow (Hessel et al., 2017, arXiv:1710.02298)."""

from collections.abc import Sequence
from typing import Any

from baselines._arguments import Count, Fraction, Natural, NonNegative, PathLike, Positive, Scheduled, Seed, checked
from baselines._distributional.categorical import CategoricalModel
from baselines._distributional.options import with_shared_meanings
from baselines._distributional.training import train
from baselines._training.options import RunOptions

__all__ = ["learn"]


class Model(CategoricalModel):
    """What `rainbow.learn` returns."""

    _name = "rainbow"


@checked
@with_shared_meanings
def learn(
    *,
    network: Any = "mlp",
    env: Any,
    total_timesteps: Natural,
    seed: Seed | None = None,
    v_min: float | None = None,
    v_max: float | None = None,
    num_atoms: Count = 51,
    lr: Scheduled = 6.25e-5,
    adam_epsilon: Positive = 0.005 / 32,
    max_grad_norm: Positive | None = 10,
    gamma: Fraction = 0.99,
    n_step: Count = 3,
    double_q: bool = True,
    hiddens: Sequence[Count] = (512,),
    dueling: bool = True,
    noisy_sigma: Positive | None = 0.1,
    exploration_fraction: NonNegative = 0.0,
    exploration_final_eps: Fraction = 0.0,
    exploration_spread: NonNegative | None = None,
    batch_size: Count = 32,
    buffer_size: Count = 1_000_000,
    prioritized_replay: bool = True,
    prioritized_replay_alpha: NonNegative = 0.5,
    prioritized_replay_beta0: Fraction = 0.4,
    learning_starts: Natural = 20_000,
    train_freq: Count = 4,
    gradient_steps: Count = 1,
    target_update_interval: Count = 8000,
    mask_actions: bool = False,
    log_interval: Count = 10_000,
    load_path: PathLike | None = None,
    options: RunOptions | None = None,
    **network_kwargs: Any,
) -> Model:
    """Train Rainbow for Discrete actions, and return the model.

    It is c51 with n-step returns, double Q-learning, duelling streams, prioritised replay, and noisy layers in place
    of random actions.
    """
    return train(Model, dict(locals()), "v_min", "v_max", "num_atoms")
