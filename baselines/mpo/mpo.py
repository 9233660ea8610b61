"""Maximum a posteriori policy optimisation (Abdolmaleki et al., 2018, arXiv:1806.06920).

Gaussian policies have the decoupled bounds of arXiv:1812.02256 and the action penalty of arXiv:2005.07513.
"""

from collections.abc import Sequence
from typing import Annotated, Any, TypeAlias

import numpy as np
from gymnasium import spaces

from baselines import kit

from . import defaults
from .agent import Agent
from .mixed_replay import queue_and_pace
from .rollout import Windows

RolloutLength: TypeAlias = Annotated[int, kit.Range("from 0 to 64", lambda x: 0 <= x <= 64)]


@kit.algorithm("mpo", Agent, presets=defaults, actors="replay")
def learn(
    *,
    network: Any = "ln_mlp",
    env: Any,
    total_timesteps: kit.Natural,
    lr: kit.Scheduled = 1e-4,
    dual_lr: kit.Scheduled = 1e-2,
    gamma: kit.Fraction = 0.99,
    n_step: kit.Count = 5,
    epsilon: kit.Positive = 0.1,
    epsilon_policy: kit.Positive = 0.0025,
    epsilon_std: kit.Positive = 1e-6,
    epsilon_penalty: kit.Positive | None = 1e-3,
    num_samples: kit.Count = 20,
    init_std: kit.Positive = 0.7,
    init_temperature: float | None = None,
    init_alpha: float | None = None,
    init_alpha_std: float = 1000.0,
    target_update_period: kit.Count = 100,
    max_grad_norm: kit.Positive | None = 40.0,
    batch_size: kit.Count = 256,
    buffer_size: kit.Count = 1_000_000,
    learning_starts: kit.Natural = 1000,
    train_freq: kit.Count = 8,
    gradient_steps: kit.Count = 1,
    replay_fraction: kit.Fraction = 1.0,
    rollout_length: RolloutLength = 0,
    log_interval: kit.Count = 1000,
    critic_keys: Sequence[str] = (),
    **network_kwargs: Any,
) -> kit.Model:
    """Train a Gaussian policy for Box actions, or a categorical one for Discrete actions, and return the model.

    The actor and the critic each get a copy of the network. An mlp has 256 ReLUs in each layer by default.

    Args:
        dual_lr: Like lr, for the dual variables, which Adam trains whatever the optimizer is.
        epsilon: The KL divergence from the target policy at which actions are reweighted by their values.
        epsilon_policy: The bound on the KL divergence between the target policy and the policy. For Box actions, on
            the part that the mean causes, in each dimension.
        epsilon_std: For Box actions, the bound on the part that the standard deviation causes, in each dimension.
        epsilon_penalty: For Box actions, like epsilon for the weights that favour actions within the bounds. None
            leaves them out.
        num_samples: For Box actions, how many are drawn and valued in each state. At least 2.
        init_std: For Box actions, the first standard deviation, where the bounds are -1 and 1.
        init_temperature: The temperatures' first value, before a softplus. By default 10 for Box and 3 for Discrete.
        init_alpha: The same for the multiplier of epsilon_policy, with the same defaults.
        init_alpha_std: For Box actions, the same for the multiplier of epsilon_std.
        target_update_period: Gradient steps between copies to the target actor and the target critic.
        max_grad_norm: The actor's and the critic's gradients are each clipped to this norm. None doesn't clip.
        learning_starts: Steps with uniformly random actions, before the first gradient step.
        replay_fraction: The share of a batch that is drawn from the replay. The rest is from a queue, which gives each
            new transition once. Below 1, that decides the number of gradient steps.
        rollout_length: The stored actions over which a latent model predicts rewards and values, as a further loss for
            the actor's and the critic's features. 0 leaves it out.
    """
    if num_samples < 2:
        raise kit.UsageError("num_samples is 1, and mpo compares the samples of a state. Set it to 2 or more.")
    run = kit.current_run()
    if isinstance(space := run.spec.action_space, spaces.Discrete):
        for_box = ["num_samples", "init_std", "epsilon_std", "epsilon_penalty", "init_alpha_std"]
        run.refuse(for_box, f"is for Box actions, and this env has {space}. Leave it out.")
    for name in run.changed_from_model("init_std", "init_temperature", "init_alpha", "init_alpha_std"):
        raise kit.UsageError(f"{name} is for a new model, and that of load_path has learned its own. Leave it out.")
    current_lr, current_dual_lr = run.schedule("lr", lr), run.schedule("dual_lr", dual_lr)
    agent = run.build(
        epsilon=epsilon,
        epsilon_policy=epsilon_policy,
        epsilon_std=epsilon_std,
        epsilon_penalty=epsilon_penalty,
        num_samples=num_samples,
        init_std=init_std,
        init_temperature=init_temperature,
        init_alpha=init_alpha,
        init_alpha_std=init_alpha_std,
        max_grad_norm=max_grad_norm,
        target_update_period=target_update_period,
        rollout_length=rollout_length,
    )
    explorer, replay = run.actors(kit.Explorer), run.replay(buffer_size)
    if replay_fraction < 1:
        reach = n_step + max(rollout_length - 1, 0)
        queue, pace = queue_and_pace(run, replay, replay_fraction, batch_size, reach, train_freq, learning_starts)
    else:
        queue, pace = None, kit.Pace(run, replay, train_freq, gradient_steps, learning_starts)
    update, rows_of_batch = run.compile_steps(agent.update), batch_size * (1 + rollout_length)

    for _ in run.updates(pace.steps, log_interval=log_interval):
        added_before = replay.table.added
        replay.extend(pace.explore(explorer))
        run.record()
        stacks = pace.gradient_steps_due(rows_of_batch)  # which also lets any actors go on
        queued = np.empty((sum(stacks), 0), np.intp)
        if queue and pace.is_learning:
            queued = queue.take(0 if pace.begins_learning else added_before)
            stacks = kit.in_stacks(len(queued), rows_of_batch * replay.transition_bytes)
        if rollout_length and pace.is_learning:
            agent.latent.follow(run, pace, replay, gamma)
        for count in stacks:
            drawn = replay.uniform_slots(run.rng, (count, batch_size - queued.shape[1]))
            slots, queued = np.hstack([queued[:count], drawn]), queued[count:]
            batches = replay.transitions(slots, gamma, n_step)
            noise = agent.policy.draw_noise(run.rng, count, batch_size)
            windows = [Windows.of(replay, slots, rollout_length, gamma, n_step)] if rollout_length else []
            metrics = update(batches, noise, *windows, lr=current_lr(), dual_lr=current_dual_lr())
            run.log({name: sum(values.tolist()) / count for name, values in metrics.items()})
    return run.model
