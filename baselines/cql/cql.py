"""Conservative Q-learning: SAC on a fixed dataset (Kumar et al., 2020, arXiv:2006.04779)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines import kit

from . import defaults
from .agent import Agent


@kit.algorithm("cql", Agent, presets=defaults, is_offline=True)
def learn(
    *,
    env: Any,
    total_timesteps: kit.Natural,
    expert_path: kit.ExpertPath | None = None,
    network: Any = "mlp",
    expert_episodes: kit.Count | None = None,
    penalty_weight: kit.NonNegative = 5.0,
    target_gap: float | None = None,
    penalty_samples: kit.Count | None = None,
    cloning_steps: kit.Natural | None = None,
    ent_coef: kit.NonNegative = 0.0,
    normalize_rewards: bool = False,
    lr: kit.Scheduled = 3e-4,
    actor_lr: kit.Scheduled = 3e-5,
    gamma: kit.Fraction = 0.99,
    tau: kit.Fraction = 0.005,
    batch_size: kit.Count = 256,
    gradient_steps: kit.Count = 100,
    log_interval: kit.Count = 1000,
    critic_keys: Sequence[str] = (),
    **network_kwargs: Any,
) -> kit.Model:
    """Learn the best policy that a dataset's rewards support, and return the model. Steps are gradient steps.

    The actor and each critic get a copy of the network. An mlp has 256 ReLUs in each layer by default.

    Args:
        env: An id or any env that the other algorithms take. It gives the spaces, and is never stepped.
        total_timesteps: Gradient steps, rounded down to whole updates. 0 only builds the model and loads it.
        penalty_weight: Weight of the gap by which the critics value other actions above the data's.
        target_gap: Makes that weight a learned one, which starts at penalty_weight and steers the gap to this.
        penalty_samples: For Box actions, how many are drawn for the gap from each of three sources. By default 10.
        cloning_steps: Gradient steps at the start in which the actor only imitates the data. By default a twentieth of
            the run, and at most 50000.
        ent_coef: Weight of the entropy in the actor's loss after that.
        normalize_rewards: Whether to scale the data's rewards to a mean size of 1, which the weights above suit.
        lr: The learning rate of the critics and a learned weight, or a function of f, which falls from 1 to 0.
        actor_lr: Likewise for the actor.
        log_interval: Gradient steps between log rows.
    """
    if target_gap is not None and penalty_weight == 0:
        raise kit.UsageError("A learned penalty_weight can't start from 0. Raise it, or leave out target_gap.")
    run = kit.current_run()
    current_lr, current_actor_lr = run.schedule("lr", lr), run.schedule("actor_lr", actor_lr)
    agent = run.build(
        tau=tau,
        ent_coef=ent_coef,
        penalty_weight=penalty_weight,
        target_gap=target_gap,
        normalize_rewards=normalize_rewards,
        penalty_samples=penalty_samples or 10,
    )
    if agent.is_discrete and penalty_samples is not None:
        raise kit.UsageError("The gap is exact for Discrete actions, so none are sampled. Leave out penalty_samples.")
    update = run.compile_steps(agent.update)

    dataset = kit.Dataset(run, expert_path, expert_episodes, normalize_rewards)
    if cloning_steps is None:
        cloning_steps = run.arguments["cloning_steps"] = min(50_000, total_timesteps // 20)
    if 0 < total_timesteps <= cloning_steps and run.communicator.is_root:
        message = f"The run ends at step {total_timesteps:,}, while it still only clones. Lower cloning_steps."
        kit.warn_caller(message)

    for _ in run.updates(gradient_steps, log_interval=log_interval, before_first=dataset.begin):
        taken = run.steps - gradient_steps
        for batches in dataset.batches(gradient_steps, batch_size, gamma):
            count = len(batches.obs)
            noise, is_cloning = agent.draw_noise(run.rng, count, batch_size), taken + np.arange(count) < cloning_steps
            metrics = update(batches, noise, is_cloning, lr=current_lr(), actor_lr=current_actor_lr())
            run.log({name: float(values.mean()) for name, values in metrics.items()})
            taken += count
    return run.model
