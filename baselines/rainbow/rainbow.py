"""Rainbow (Hessel et al., 2017, arXiv:1710.02298).

Its networks and its gradient step are in c51/agent.py. To change those, copy that file here and import it as `.agent`.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines import kit
from baselines.c51.agent import Agent
from baselines.common.schedules import LinearSchedule

from . import defaults


@kit.algorithm("rainbow", Agent, presets=defaults)
def learn(
    *,
    network: Any = "mlp",
    env: Any,
    total_timesteps: kit.Natural,
    v_min: float | None = None,
    v_max: float | None = None,
    num_atoms: kit.Count = 51,
    lr: kit.Scheduled = 6.25e-5,
    adam_epsilon: kit.Positive = 0.005 / 32,
    max_grad_norm: kit.Positive | None = 10,
    gamma: kit.Fraction = 0.99,
    n_step: kit.Count = 3,
    double_q: bool = True,
    hiddens: Sequence[kit.Count] = (512,),
    dueling: bool = True,
    noisy_sigma: kit.Positive | None = 0.1,
    exploration_fraction: kit.NonNegative | None = None,
    exploration_final_eps: kit.Fraction | None = None,
    exploration_spread: kit.NonNegative | None = None,
    batch_size: kit.Count = 32,
    buffer_size: kit.Count = 1_000_000,
    prioritized_replay: bool = True,
    prioritized_replay_alpha: kit.NonNegative = 0.5,
    prioritized_replay_beta0: kit.Fraction = 0.4,
    learning_starts: kit.Natural = 20_000,
    train_freq: kit.Count = 4,
    gradient_steps: kit.Count = 1,
    target_update_interval: kit.Count = 8000,
    mask_actions: bool = False,
    log_interval: kit.Count = 10_000,
    **network_kwargs: Any,
) -> kit.Model:
    """Train Rainbow for Discrete actions, and return the model.

    It is c51 with n-step returns, double Q-learning, duelling streams, prioritised replay, and noisy layers in place
    of random actions.

    Args:
        exploration_fraction: The share of the run over which epsilon, the rate of random actions, falls from 1. By
            default 0, or 0.1 without noisy layers.
        exploration_final_eps: Epsilon after that. By default 0, or 0.01 without noisy layers.
    """
    run = kit.current_run()
    if exploration_fraction is None:
        exploration_fraction = run.arguments["exploration_fraction"] = 0.0 if noisy_sigma else 0.1
    if exploration_final_eps is None:
        exploration_final_eps = run.arguments["exploration_final_eps"] = 0.0 if noisy_sigma else 0.01
    if exploration_fraction == exploration_final_eps == 0:
        run.refuse(["exploration_spread"], "has no effect while epsilon is 0. Set exploration_final_eps too.")
    if not prioritized_replay:
        run.refuse(["prioritized_replay_alpha", "prioritized_replay_beta0"], "needs prioritized_replay. Set that too.")
    current_lr = run.schedule("lr", lr)
    epsilon = LinearSchedule(exploration_fraction * total_timesteps, exploration_final_eps)
    beta = LinearSchedule(total_timesteps, 1, prioritized_replay_beta0)
    agent = run.build(
        v_min=v_min,
        v_max=v_max,
        num_atoms=num_atoms,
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
    steps_per_copy = target_update_interval * gradient_steps / train_freq
    watch = kit.EndWatch(agent.online.atoms, steps_per_copy, run.communicator.is_root)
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
        run.log(kit.follow_returns(run, pace, replay, agent.online.atoms, gamma))
        for count in pace.gradient_steps_due(batch_size):
            slots, weights = replay.draw(run.rng, (count, batch_size), beta.value(run.steps))
            if prioritized_replay:  # by the whole replay's largest, one tiny loss would shrink every gradient
                weights /= weights.max(axis=1, keepdims=True)
            batches, noises = replay.transitions(slots, gamma, n_step), agent.draw_noises(run.rng, count)
            metrics = update(batches, weights, noises, lr=current_lr())
            priorities = metrics.pop("priorities")
            if prioritized_replay and math.isfinite(metrics["loss"][-1]):  # otherwise the run stops and says why
                replay.priorities.update(slots, priorities)
            run.log(watch(metrics) | {"epsilon": policy.epsilon})
    return run.model
