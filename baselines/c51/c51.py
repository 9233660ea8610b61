"""Categorical DQN (Bellemare et al., 2017, arXiv:1707.06887)."""

from collections.abc import Sequence
from typing import Any

from baselines._arguments import Count, Fraction, Natural, NonNegative, PathLike, Positive, Scheduled, Seed, checked
from baselines._distributional.categorical import CategoricalModel
from baselines._distributional.options import with_shared_meanings
from baselines._distributional.training import train
from baselines._training.options import RunOptions

__all__ = ["learn"]


class Model(CategoricalModel):
    """What `c51.learn` returns."""

    _name = "c51"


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
    lr: Scheduled = 2.5e-4,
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
    """Learn the probabilities of fixed returns for Discrete actions, and return the model.

    The target is the next state's distribution, shifted by the rewards, shrunk by the discount and projected back
    onto the atoms. The loss is the cross-entropy.
    """
    return train(Model, dict(locals()), "v_min", "v_max", "num_atoms")
