"""Soft actor-critic with a learned temperature (Haarnoja et al., 2018, arXiv:1801.01290 and arXiv:1812.05905)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines import kit

from . import defaults
from .agent import Agent


@kit.algorithm("sac", Agent, presets=defaults, actors="replay")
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
    n_step: kit.Count | None = 1,
    hindsight: kit.Hindsight = None,
    replay_k: kit.NonNegative = 4,
    ent_coef: kit.NonNegative | None = None,
    target_entropy: float | None = None,
    initial_ent_coef: kit.Positive = 1.0,
    policy_delay: kit.Count = 1,
    num_critics: kit.Count = 2,
    critic_dropout: kit.BelowOne = 0.0,
    critic_layer_norm: bool = False,
    use_sde: bool = False,
    sde_sample_freq: kit.Count = 32,
    log_interval: kit.Count = 1000,
    critic_keys: Sequence[str] = (),
    **network_kwargs: Any,
) -> kit.Model:
    """Train a policy with SAC, and return the model.

    The actor and each critic get a copy of the network. An mlp has 256 ReLUs in each layer by default.

    Args:
        n_step: Rewards in a target before it bootstraps. None is 3 while most episodes terminate, and otherwise 1.
        learning_starts: Steps with uniformly random actions, before the first gradient step.
        ent_coef: A fixed temperature, the weight of the entropy. By default it is learned.
        critic_dropout: The rate of a dropout after each hidden dense layer of the critics.
        critic_layer_norm: Whether layer normalisation follows each of those layers.
        use_sde: Whether to explore by gSDE: noise that is a function of the state, and stays so for a while.
        sde_sample_freq: Steps of each env between draws of that function.
    """
    run = kit.current_run()
    if not use_sde:
        run.refuse(["sde_sample_freq"], "applies only to gSDE. Set use_sde too, or leave it out.")
    current_lr = run.schedule("lr", lr)
    agent = run.build(
        tau=tau,
        ent_coef=ent_coef,
        target_entropy=target_entropy,
        initial_ent_coef=initial_ent_coef,
        policy_delay=policy_delay,
        num_critics=num_critics,
        critic_dropout=critic_dropout,
        critic_layer_norm=critic_layer_norm,
        use_sde=use_sde,
    )
    explorer = run.actors(kit.Explorer, noise_period=sde_sample_freq if use_sde else None)
    replay = run.replay(buffer_size, hindsight=hindsight, replay_k=replay_k)
    pace = kit.Pace(run, replay, train_freq, gradient_steps, learning_starts)
    update = run.compile_steps(agent.update)

    begin = agent.temperature.reset if run.changed_from_model("initial_ent_coef") else None
    for _ in run.updates(pace.steps, log_interval=log_interval, before_first=begin):
        replay.extend(pace.explore(explorer))
        run.record()
        for count in pace.gradient_steps_due(batch_size):
            batches = replay.sample(run.rng, (count, batch_size), gamma, n_step)
            noise, next_noise = run.rng.standard_normal((2, *batches.actions.shape), np.float32)
            run.log(update(batches, noise, next_noise, lr=current_lr()))
    return run.model
