"""TD3+BC: TD3 on a fixed dataset, whose actor also clones (Fujimoto and Gu, 2021, arXiv:2106.06860)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines import kit

from . import defaults
from .agent import Agent


@kit.algorithm("td3_bc", Agent, presets=defaults, is_offline=True)
def learn(
    *,
    env: Any,
    total_timesteps: kit.Natural,
    expert_path: kit.ExpertPath | None = None,
    network: Any = "mlp",
    expert_episodes: kit.Count | None = None,
    alpha: kit.NonNegative = 2.5,
    normalize_rewards: bool = True,
    lr: kit.Scheduled = 3e-4,
    gamma: kit.Fraction = 0.99,
    tau: kit.Fraction = 0.005,
    batch_size: kit.Count = 256,
    gradient_steps: kit.Count = 100,
    policy_delay: kit.Count = 2,
    target_noise: kit.NonNegative = 0.2,
    target_noise_clip: kit.NonNegative = 0.5,
    log_interval: kit.Count = 1000,
    critic_keys: Sequence[str] = (),
    **network_kwargs: Any,
) -> kit.Model:
    """Learn the best actions that are near a dataset's, and return the model. Steps are gradient steps.

    The actor and each critic get a copy of the network. An mlp has 256 ReLUs in each layer by default.

    Args:
        env: An id or any env that the other algorithms take. It gives the spaces, and is never stepped.
        total_timesteps: Gradient steps, rounded down to whole updates. 0 only builds the model and loads it.
        alpha: Weight of the critic's value in the actor's loss, against the distance from the data's action. At 0 it
            only clones.
        normalize_rewards: Whether to scale the data's rewards to a mean size of 1, which the networks suit.
        policy_delay: Gradient steps of the critics for each one of the actor, with which the targets move too.
        target_noise: Standard deviation of the noise on the target's action, which runs from -1 to 1.
        target_noise_clip: The bound on that noise.
        log_interval: Gradient steps between log rows.
    """
    run = kit.current_run()
    current_lr = run.schedule("lr", lr)
    agent = run.build(
        alpha=alpha,
        tau=tau,
        policy_delay=policy_delay,
        target_noise=target_noise,
        target_noise_clip=target_noise_clip,
        normalize_rewards=normalize_rewards,
    )
    dataset, update = kit.Dataset(run, expert_path, expert_episodes, normalize_rewards), run.compile_steps(agent.update)
    for _ in run.updates(gradient_steps, log_interval=log_interval, before_first=dataset.begin):
        for batches in dataset.batches(gradient_steps, batch_size, gamma):
            run.log(update(batches, run.rng.standard_normal(batches.actions.shape, np.float32), lr=current_lr()))
    return run.model
