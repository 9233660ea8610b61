"""Twin delayed DDPG (Fujimoto et al., 2018, arXiv:1802.09477)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines import kit

from . import defaults
from .agent import Agent


@kit.algorithm("td3", Agent, presets=defaults, actors="replay")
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
    learning_starts: kit.Natural = 1000,
    train_freq: kit.Count = 1,
    gradient_steps: kit.Count = 1,
    n_step: kit.Count | None = 1,
    hindsight: kit.Hindsight = None,
    replay_k: kit.NonNegative = 4,
    policy_delay: kit.Count = 2,
    action_noise: kit.NonNegative = 0.1,
    target_noise: kit.NonNegative = 0.2,
    target_noise_clip: kit.NonNegative = 0.5,
    output_l2: kit.NonNegative = 0.0,
    log_interval: kit.Count = 1000,
    critic_keys: Sequence[str] = (),
    **network_kwargs: Any,
) -> kit.Model:
    """Train a policy with TD3, and return the model. All noise is relative to actions that run from -1 to 1.

    The actor and each critic get a copy of the network. An mlp has 256 ReLUs in each layer by default.

    Args:
        n_step: Rewards in a target before it bootstraps. None is 3 while most episodes terminate, and otherwise 1.
        learning_starts: Steps with uniformly random actions, before the first gradient step.
        policy_delay: Gradient steps of the critics for each one of the actor, with which the targets move too.
        action_noise: Standard deviation of the exploration noise.
        target_noise: Standard deviation of the noise on the target's action.
        target_noise_clip: The bound on that noise.
        output_l2: Weight of a penalty on the actor's squared outputs. It falls to 0 over 10,000 gradient steps.
    """
    run = kit.current_run()
    current_lr = run.schedule("lr", lr)
    agent = run.build(
        tau=tau,
        policy_delay=policy_delay,
        action_noise=action_noise,
        target_noise=target_noise,
        target_noise_clip=target_noise_clip,
        output_l2=output_l2,
    )
    explorer, replay = run.actors(kit.Explorer), run.replay(buffer_size, hindsight=hindsight, replay_k=replay_k)
    pace = kit.Pace(run, replay, train_freq, gradient_steps, learning_starts)
    update = run.compile_steps(agent.update)

    for _ in run.updates(pace.steps, log_interval=log_interval):
        replay.extend(pace.explore(explorer))
        run.record()
        for count in pace.gradient_steps_due(batch_size):
            batches = replay.sample(run.rng, (count, batch_size), gamma, n_step)
            run.log(update(batches, run.rng.standard_normal(batches.actions.shape, np.float32), lr=current_lr()))
    return run.model
