"""Soft actor-critic with a learned temperature (Haarnoja et al., 2018, arXiv:1801.01290 and arXiv:1812.05905)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines import kit

from . import defaults
from .agent import Agent


@kit.algorithm("sac", Agent, presets=defaults, actors="replay", prepare=kit.with_encoders_network)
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
    action_prior: kit.NonNegative = 0.0,
    shared_encoder: bool | None = False,
    encoder_path: kit.PathLike | None = None,
    freeze_encoder: bool = False,
    random_shift: kit.Natural | None = 0,
    views: kit.Count = 1,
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
        action_prior: The weight of half the squared action in the actor's loss. 1 is a standard normal prior.
        shared_encoder: Whether the actor and the critics share their convolutions, which only the critics then train.
            None does so wherever the network allows it.
        views: Shifted copies of each transition, over which its target is averaged. RAD has 1 and DrQ 2.
    """
    run = kit.current_run()
    if not use_sde:
        run.refuse(["sde_sample_freq"], "applies only to gSDE. Set use_sde too, or leave it out.")
    current_lr = run.schedule("lr", lr)
    augmentation = kit.Augmentation(run.spec, random_shift, views=views)
    kit.start_encoder(run, encoder_path, freeze_encoder)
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
        action_prior=action_prior,
        shared_encoder=shared_encoder,
        views=views,
    )
    explorer = run.actors(kit.Explorer, noise_period=sde_sample_freq if use_sde else None)
    replay = run.replay(buffer_size, hindsight=hindsight, replay_k=replay_k)
    pace = kit.Pace(run, replay, train_freq, gradient_steps, learning_starts)
    update = run.compile_steps(augmentation.before(agent.update))

    begin = agent.temperature.reset if run.changed_from_model("initial_ent_coef") else None
    for _ in run.updates(pace.steps, log_interval=log_interval, before_first=begin):
        replay.extend(pace.explore(explorer))
        run.record()
        for count in pace.gradient_steps_due(batch_size):
            batches = replay.sample(run.rng, (count, batch_size), gamma, n_step)
            rows, shifts = views * batch_size, augmentation.draw(run.rng, count, 2, views * batch_size)
            noise, next_noise = run.rng.standard_normal((2, count, rows, batches.actions.shape[-1]), np.float32)
            run.log(update(batches, shifts, noise, next_noise, lr=current_lr()))
    return run.model
