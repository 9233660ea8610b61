"""Implicit Q-learning, from a fixed dataset (Kostrikov et al., 2021, arXiv:2110.06169)."""

from collections.abc import Sequence
from typing import Any

from baselines import kit

from . import defaults
from .agent import Agent

COSINE_DECAY = kit.Formula("lambda f: 3e-4 * sin(pi * f / 2) ** 2")


@kit.algorithm("iql", Agent, presets=defaults, is_offline=True)
def learn(
    *,
    env: Any,
    total_timesteps: kit.Natural,
    expert_path: kit.ExpertPath | None = None,
    network: Any = "mlp",
    expert_episodes: kit.Count | None = None,
    expectile: kit.Fraction = 0.7,
    beta: kit.NonNegative = 3.0,
    relative_beta: bool = False,
    normalize_rewards: bool = True,
    lr: kit.Scheduled = 3e-4,
    actor_lr: kit.Scheduled = COSINE_DECAY,
    gamma: kit.Fraction = 0.99,
    tau: kit.Fraction = 0.005,
    batch_size: kit.Count = 256,
    gradient_steps: kit.Count = 100,
    log_interval: kit.Count = 1000,
    critic_keys: Sequence[str] = (),
    **network_kwargs: Any,
) -> kit.Model:
    """Learn to repeat the better of a dataset's actions, and return the model. Steps are gradient steps.

    The actor, the state value and each critic get a copy of the network. An mlp has 256 ReLUs in each layer by default.

    Args:
        env: An id or any env that the other algorithms take. It gives the spaces, and is never stepped.
        total_timesteps: Gradient steps, rounded down to whole updates. 0 only builds the model and loads it.
        expectile: At 0.5 a state is worth the mean of the data's actions there, and towards 1 the best of them.
        beta: The actor weights each action by exp(beta * advantage), up to 100. At 0 it only clones.
        relative_beta: Whether beta counts advantages in units of the batch's root mean square.
        normalize_rewards: Whether to scale the data's rewards to a mean size of 1, which beta suits.
        lr: The learning rate of the critics and the state value, or a function of f, which falls from 1 to 0.
        actor_lr: Likewise for the actor.
        log_interval: Gradient steps between log rows.
    """
    if expectile in (0, 1):
        raise kit.UsageError(f"An expectile of {expectile:g} lets values drift without bound. Set it to 0.7 or 0.9.")
    run = kit.current_run()
    current_lr, current_actor_lr = run.schedule("lr", lr), run.schedule("actor_lr", actor_lr)
    agent = run.build(
        expectile=expectile, beta=beta, relative_beta=relative_beta, tau=tau, normalize_rewards=normalize_rewards
    )
    dataset, update = kit.Dataset(run, expert_path, expert_episodes, normalize_rewards), run.compile_steps(agent.update)
    for _ in run.updates(gradient_steps, log_interval=log_interval, before_first=dataset.begin):
        for batches in dataset.batches(gradient_steps, batch_size, gamma):
            run.log(update(batches, lr=current_lr(), actor_lr=current_actor_lr()))
    return run.model
