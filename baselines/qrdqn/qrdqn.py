"""DQN by quantile regression (Dabney et al., 2017, arXiv:1710.10044)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines import kit
from baselines.common.schedules import LinearSchedule

from . import defaults
from .agent import Agent


@kit.algorithm("qrdqn", Agent, presets=defaults)
def learn(
    *,
    network: Any = "mlp",
    env: Any,
    total_timesteps: kit.Natural,
    num_quantiles: kit.Count = 201,
    kappa: kit.NonNegative = 0.0,
    lr: kit.Scheduled = 5e-5,
    adam_epsilon: kit.Positive = 0.01 / 32,
    max_grad_norm: kit.Positive | None = 10,
    gamma: kit.Fraction = 0.99,
    n_step: kit.Count = 1,
    double_q: bool = False,
    hiddens: Sequence[kit.Count] = (512,),
    dueling: bool = False,
    noisy_sigma: kit.Positive | None = None,
    exploration_fraction: kit.NonNegative = 0.1,
    exploration_final_eps: kit.Fraction = 0.01,
    exploration_spread: kit.NonNegative | None = None,
    batch_size: kit.Count = 32,
    buffer_size: kit.Count = 1_000_000,
    prioritized_replay: bool = False,
    prioritized_replay_alpha: kit.NonNegative = 0.5,
    prioritized_replay_beta0: kit.Fraction = 0.4,
    learning_starts: kit.Natural = 50_000,
    train_freq: kit.Count = 4,
    gradient_steps: kit.Count = 1,
    target_update_interval: kit.Count = 10_000,
    mask_actions: bool = False,
    log_interval: kit.Count = 10_000,
    **network_kwargs: Any,
) -> kit.Model:
    """Learn fixed quantiles of the return for Discrete actions, and return the model.

    Each quantile regresses on all those of the next state, shifted by the rewards and shrunk by the discount.

    Args:
        num_quantiles: Equally likely returns that are learned for each action.
    """
    run = kit.current_run()
    if exploration_fraction == exploration_final_eps == 0:
        run.refuse(["exploration_spread"], "has no effect while epsilon is 0. Set exploration_final_eps too.")
    if not prioritized_replay:
        run.refuse(["prioritized_replay_alpha", "prioritized_replay_beta0"], "needs prioritized_replay. Set that too.")
    current_lr = run.schedule("lr", lr)
    epsilon = LinearSchedule(exploration_fraction * total_timesteps, exploration_final_eps)
    beta = LinearSchedule(total_timesteps, 1, prioritized_replay_beta0)
    agent = run.build(
        num_quantiles=num_quantiles,
        kappa=kappa,
        hiddens=list(hiddens),
        dueling=dueling,
        noisy_sigma=noisy_sigma,
        double_q=double_q,
        adam_epsilon=adam_epsilon,
        max_grad_norm=max_grad_norm,
    )
    policy, collector = agent.policy, run.collector()
    replay = run.replay(buffer_size, alpha=prioritized_replay_alpha if prioritized_replay else None)
    pace = kit.Pace(run, replay, train_freq, gradient_steps, learning_starts)
    powers = kit.rate_powers(exploration_spread or 0, run.env.num_envs, run.communicator)
    update, update_target = run.compile_steps(agent.update), kit.compile_function(agent.update_target, xla=False)

    def explore(obs: np.ndarray) -> np.ndarray:
        return policy.explore(obs, run.rng, collector.mask, policy.epsilon**powers)

    for _ in run.updates(pace.steps, log_interval=log_interval):
        policy.epsilon = epsilon.value(run.steps)
        replay.extend(collector.steps(explore, pace.vector_steps))
        run.record()
        if not pace.is_learning:
            continue
        if run.crossed(target_update_interval):
            update_target()
        for count in pace.gradient_steps_due(batch_size):
            slots, weights = replay.draw(run.rng, (count, batch_size), beta.value(run.steps))
            if prioritized_replay:  # by the whole replay's largest, one tiny loss would shrink every gradient
                weights /= weights.max(axis=1, keepdims=True)
            batches, noises = replay.transitions(slots, gamma, n_step), agent.draw_noises(run.rng, count)
            metrics = update(batches, weights, noises, lr=current_lr())
            priorities = metrics.pop("priorities")
            if prioritized_replay and math.isfinite(metrics["loss"][-1]):  # otherwise the run stops and says why
                replay.priorities.update(slots, priorities)
            run.log(metrics | {"epsilon": policy.epsilon})
    return run.model
