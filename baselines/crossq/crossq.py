"""CrossQ (Bhatt et al., 2024, arXiv:1902.05605)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines import kit

from . import defaults
from .agent import Agent


@kit.algorithm("crossq", Agent, presets=defaults, actors="replay")
def learn(
    *,
    network: Any = "mlp",
    env: Any,
    total_timesteps: kit.Natural,
    lr: kit.Scheduled = 1e-3,
    gamma: kit.Fraction = 0.99,
    batch_size: kit.Count = 256,
    buffer_size: kit.Count = 1_000_000,
    learning_starts: kit.Natural = 5000,
    train_freq: kit.Count = 1,
    gradient_steps: kit.Count = 1,
    n_step: kit.Count = 1,
    hindsight: kit.Hindsight = None,
    replay_k: kit.NonNegative = 4,
    ent_coef: kit.NonNegative | None = None,
    target_entropy: float | None = None,
    initial_ent_coef: kit.Positive = 1.0,
    policy_delay: kit.Count = 3,
    num_critics: kit.Count = 2,
    adam_beta1: kit.BelowOne = 0.5,
    renorm_warm_up: kit.Natural = 100_000,
    log_interval: kit.Count = 1000,
    critic_keys: Sequence[str] = (),
    **network_kwargs: Any,
) -> kit.Model:
    """Train a policy with CrossQ, and return the model. It is SAC with no target networks.

    The actor and each critic get a copy of the network, with batch renormalisation before each dense layer. Unless
    num_hidden is set, an mlp has 256 ReLUs in each layer of the actor and 1,024 in those of a critic.

    Args:
        learning_starts: Steps with uniformly random actions, before the first gradient step.
        ent_coef: A fixed temperature, the weight of the entropy. By default it is learned.
        adam_beta1: The momentum of the actor's and the critics' Adam.
        renorm_warm_up: A network's gradient steps with plain batch normalisation, before renormalisation begins.
    """
    run = kit.current_run()
    current_lr = run.schedule("lr", lr)
    agent = run.build(
        ent_coef=ent_coef,
        target_entropy=target_entropy,
        initial_ent_coef=initial_ent_coef,
        policy_delay=policy_delay,
        num_critics=num_critics,
        adam_beta1=adam_beta1,
        renorm_warm_up=renorm_warm_up,
    )
    explorer, replay = run.actors(kit.Explorer), run.replay(buffer_size, hindsight=hindsight, replay_k=replay_k)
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
