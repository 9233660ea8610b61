"""DDPG with a distributional critic and n-step returns (Barth-Maron et al., 2018, arXiv:1804.08617)."""

from collections.abc import Sequence
from typing import Any

from baselines import kit

from . import defaults
from .agent import Agent


@kit.algorithm("d4pg", Agent, presets=defaults, actors="replay")
def learn(
    *,
    network: Any = "ln_mlp",
    env: Any,
    total_timesteps: kit.Natural,
    lr: kit.Scheduled = 1e-4,
    gamma: kit.Fraction = 0.99,
    n_step: kit.Count = 5,
    v_min: float | None = None,
    v_max: float | None = None,
    num_atoms: kit.Count = 51,
    action_noise: kit.NonNegative = 0.3,
    target_update_period: kit.Count = 100,
    max_grad_norm: kit.Positive | None = 40.0,
    max_action_grad_norm: kit.Positive | None = 1.0,
    batch_size: kit.Count = 256,
    buffer_size: kit.Count = 1_000_000,
    learning_starts: kit.Natural = 1000,
    train_freq: kit.Count = 8,
    gradient_steps: kit.Count = 1,
    log_interval: kit.Count = 1000,
    critic_keys: Sequence[str] = (),
    **network_kwargs: Any,
) -> kit.Model:
    """Train a policy with D4PG, and return the model.

    The actor and the critic each get a copy of the network. An mlp has 256 ReLUs in each layer by default.

    Args:
        action_noise: Standard deviation of the exploration noise, for actions that run from -1 to 1.
        target_update_period: Gradient steps between copies to the target actor and the target critic.
        max_grad_norm: The actor's and the critic's gradients are each clipped to this norm. None doesn't clip.
        max_action_grad_norm: The same for each sample's gradient of the value by the action.
        learning_starts: Steps with uniformly random actions, before the first gradient step.
    """
    run = kit.current_run()
    current_lr = run.schedule("lr", lr)
    agent = run.build(
        v_min=v_min,
        v_max=v_max,
        num_atoms=num_atoms,
        action_noise=action_noise,
        max_grad_norm=max_grad_norm,
        max_action_grad_norm=max_action_grad_norm,
        target_update_period=target_update_period,
    )
    explorer, replay = run.actors(kit.Explorer), run.replay(buffer_size)
    pace = kit.Pace(run, replay, train_freq, gradient_steps, learning_starts)
    watch = kit.EndWatch(agent.atoms, target_update_period, run.communicator.is_root)
    update = run.compile_steps(agent.update)

    for _ in run.updates(pace.steps, log_interval=log_interval):
        replay.extend(pace.explore(explorer))
        run.record()
        if pace.is_learning:
            run.log(kit.follow_returns(run, pace, replay, agent.atoms, gamma))
        for count in pace.gradient_steps_due(batch_size):
            batches = replay.sample(run.rng, (count, batch_size), gamma, n_step)
            run.log(watch(update(batches, lr=current_lr())))
    return run.model
