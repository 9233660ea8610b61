"""Distributed prioritised experience replay (Horgan et al., 2018, arXiv:1803.00933)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines import kit

from . import defaults
from .agent import Agent

MIN_PRIORITY = 1e-6  # so that every transition keeps a chance


def first_priorities(replay: kit.Replay, slots: np.ndarray, gamma: float, n_step: int) -> np.ndarray:
    """From the Q-values with which the actors took these steps, so that no network has to see them again."""
    returns, discounts, last_slots = replay.returns(slots, gamma, n_step)
    errors = returns + discounts * replay.table["next_value"][last_slots] - replay.table["q_taken"][slots]
    return np.abs(np.nan_to_num(errors), dtype=np.float64) + MIN_PRIORITY


@kit.algorithm("apex", Agent, presets=defaults, actors="replay")
def learn(
    *,
    network: Any = "mlp",
    env: Any,
    total_timesteps: kit.Natural,
    hiddens: Sequence[kit.Count] = (512,),
    dueling: bool = True,
    lr: kit.Scheduled = 6.25e-5,
    max_grad_norm: kit.Positive | None = 40.0,
    gamma: kit.Fraction = 0.99,
    n_step: kit.Count = 3,
    exploration_eps: kit.Fraction = 0.4,
    exploration_spread: kit.NonNegative | None = None,
    batch_size: kit.Count = 512,
    buffer_size: kit.Count = 2_000_000,
    prioritized_replay_alpha: kit.NonNegative = 0.6,
    prioritized_replay_beta: kit.Fraction = 0.4,
    learning_starts: kit.Natural = 50_000,
    train_freq: kit.Count = 256,
    gradient_steps: kit.Count = 1,
    target_update_period: kit.Count = 2500,
    mask_actions: bool = False,
    log_interval: kit.Count = 10_000,
    **network_kwargs: Any,
) -> kit.Model:
    """Train a Q-network for Discrete actions with Ape-X, and return the model.

    Args:
        exploration_eps: Epsilon, the first env's rate of random actions. It stays the same throughout.
        exploration_spread: Gives the envs log-spaced rates, from epsilon to epsilon ** (1 + exploration_spread). By
            default 7 if there are several envs.
        prioritized_replay_alpha: The power of a transition's error to which its chance is proportional.
        prioritized_replay_beta: The power of the importance weights.
        target_update_period: Gradient steps between copies of the network to the target network.
    """
    run = kit.current_run()
    current_lr, ranks, envs = run.schedule("lr", lr), run.communicator, run.env.num_envs
    if exploration_spread is None:
        exploration_spread = 7 if sum(ranks.gather(envs)) > 1 else 0
    rates = exploration_eps ** kit.rate_powers(exploration_spread, envs, ranks)
    agent = run.build(
        hiddens=list(hiddens), dueling=dueling, max_grad_norm=max_grad_norm, target_update_period=target_update_period
    )
    explorer = run.actors(kit.QExplorer, notes_values=True)
    replay = run.replay(buffer_size, alpha=prioritized_replay_alpha, extras=kit.QExplorer.VALUES)
    pace = kit.Pace(run, replay, train_freq, gradient_steps, learning_starts)
    update = run.compile_steps(agent.update)

    for _ in run.updates(pace.steps, log_interval=log_interval):
        agent.policy.epsilon = exploration_eps
        replay.extend(pace.collect(explorer, epsilon=rates))
        run.record()
        new = replay.table.newest_slots(min(pace.steps, len(replay)))
        replay.priorities.update(new, first_priorities(replay, new, gamma, n_step))
        for count in pace.gradient_steps_due(batch_size):
            slots, weights = replay.draw(run.rng, (count, batch_size), prioritized_replay_beta)
            weights /= weights.max(axis=1, keepdims=True)
            metrics = update(replay.transitions(slots, gamma, n_step), weights, lr=current_lr())
            errors = metrics.pop("errors")
            run.log(metrics)
            if math.isfinite(errors.sum()):  # otherwise the run is about to stop and say why
                replay.priorities.update(slots, np.abs(errors, dtype=np.float64) + MIN_PRIORITY)
    return run.model
