"""Soft actor-critic with a learned temperature (Haarnoja et al., 2018, arXiv:1801.01290 and arXiv:1812.05905)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines import kit

from . import defaults
from .agent import Agent


@kit.algorithm("sac", Agent, presets=defaults)
def learn(
    *,
    network: Any = "mlp",
    env: Any,
    total_timesteps: kit.Natural,
    lr: kit.Scheduled = 3e-4,
    gamma: kit.Fraction = 0.99,
    tau: kit.Fraction = 0.005,
    batch_size: kit.Count = 256,
    buffer_size: kit.Count = 1_000_000,
    learning_starts: kit.Natural = 10_000,
    train_freq: kit.Count = 1,
    gradient_steps: kit.Count = 1,
    n_step: kit.Count = 1,
    ent_coef: kit.NonNegative | None = None,
    target_entropy: float | None = None,
    initial_ent_coef: kit.Positive = 1.0,
    log_interval: kit.Count = 1000,
    critic_keys: Sequence[str] = (),
    **network_kwargs: Any,
) -> kit.Model:
    """Train a policy with SAC, and return the model.

    The actor and each critic get a copy of the network. An mlp has 256 ReLUs in each layer by default.

    Args:
        learning_starts: Steps with uniformly random actions, before the first gradient step.
        ent_coef: A fixed temperature, the weight of the entropy. By default it is learned.
        target_entropy: What a learned temperature steers the entropy to. By default minus the action's size.
        initial_ent_coef: Where a learned temperature starts. A loaded model keeps its own, unless this changes.
    """
    if None not in (ent_coef, target_entropy):
        raise kit.UsageError("target_entropy steers a learned temperature, and ent_coef fixes it. Leave one out.")
    run = kit.current_run()
    current_lr = run.schedule("lr", lr)
    agent = run.build(tau=tau, ent_coef=ent_coef, target_entropy=target_entropy, initial_ent_coef=initial_ent_coef)
    collector, replay = run.collector(), run.replay(buffer_size)
    pace = kit.Pace(run, replay, train_freq, gradient_steps, learning_starts)
    update = run.compile_steps(agent.update)

    def explore(obs: np.ndarray) -> np.ndarray:
        return (
            agent.policy.actions.uniform(run.rng, len(obs)) if pace.acts_at_random else agent.policy.act(obs, run.rng)
        )

    def restart_temperature() -> None:
        agent.log_temperature.assign(np.log(initial_ent_coef, dtype=np.float32))

    begin = restart_temperature if run.changed_from_model("initial_ent_coef") else None
    for _ in run.updates(pace.steps, log_interval=log_interval, before_first=begin):
        replay.extend(collector.steps(explore, pace.vector_steps))
        run.record()
        for count in pace.gradient_steps_due(batch_size):
            batches = replay.sample(run.rng, (count, batch_size), gamma, n_step)
            noise, next_noise = run.rng.standard_normal((2, *batches.actions.shape), np.float32)
            run.log(update(batches, noise, next_noise, lr=current_lr()))
    return run.model
