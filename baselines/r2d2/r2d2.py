"""Recurrent replay distributed DQN (Kapturowski et al., 2019, OpenReview r1lyTjAqYX)."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines import kit
from baselines.common.schedules import LinearSchedule

from . import defaults
from .agent import Agent, priorities, rescale, unscale

MIN_PRIORITY = 1e-6  # so that every sequence keeps a chance
USUAL_SPREAD = 2


def first_priorities(store: kit.Replay, shape: kit.SequenceShape, gamma: float, eta: float, slots: np.ndarray) -> Any:
    """Of new sequences, from the values with which their steps were taken. Both networks are then the actor's."""
    steps = store.following(slots, shape.length).T
    is_real = np.arange(shape.length)[:, None] < store.window_ends(slots, shape.length)[1]
    returns, discounts, last_slots = store.returns(steps, gamma, shape.n_step)
    targets = rescale(returns + discounts * unscale(store.table["next_value"][last_slots]))
    return np.fmax(priorities(targets - store.table["q_taken"][steps], is_real, eta), MIN_PRIORITY)


@kit.algorithm("r2d2", Agent, presets=defaults, actors="replay")
def learn(
    *,
    network: Any = "mlp",
    env: Any,
    total_timesteps: kit.Natural,
    nlstm: kit.Count = 512,
    hiddens: Sequence[kit.Count] = (512,),
    dueling: bool = True,
    previous_reward: bool = False,
    burn_in: kit.Natural = 40,
    sequence_length: kit.Count = 80,
    sequence_period: kit.Count | None = None,
    lr: kit.Scheduled = 1e-4,
    adam_epsilon: kit.Positive = 1e-3,
    max_grad_norm: kit.Positive | None = 80,
    gamma: kit.Fraction = 0.997,
    n_step: kit.Count = 5,
    exploration_fraction: kit.NonNegative = 0.0,
    exploration_final_eps: kit.Fraction = 0.1,
    exploration_spread: kit.NonNegative | None = None,
    batch_size: kit.Count = 64,
    buffer_size: kit.Count = 1_000_000,
    prioritized_replay_alpha: kit.NonNegative = 0.9,
    prioritized_replay_beta: kit.Fraction = 0.6,
    priority_eta: kit.Fraction = 0.9,
    learning_starts: kit.Natural = 50_000,
    train_freq: kit.Count = 640,
    gradient_steps: kit.Count = 1,
    target_update_period: kit.Count = 2500,
    mask_actions: bool = False,
    log_interval: kit.Count = 10_000,
    **network_kwargs: Any,
) -> kit.Model:
    """Train a recurrent Q-network for Discrete actions, and return the model.

    Args:
        network: The feed-forward part before the LSTM: a registered name, a Keras layer or model, or a function.
        nlstm: Units of the LSTM, which gets the network's features and the previous action.
        hiddens: The sizes of the ReLU layers in each stream that follows the LSTM.
        dueling: Whether a second stream gives the state's value, and the first only the actions' advantages.
        previous_reward: Whether the LSTM also gets the previous reward. predict and the export then need it too.
        burn_in: Steps before a sequence that only bring its stored LSTM state up to date.
        sequence_length: Steps of a sequence that are trained on. Gradients reach no further back.
        sequence_period: Steps of an env between two sequences, at most sequence_length. By default half of that.
        exploration_fraction: The share of the run over which epsilon, the rate of random actions, falls from 1.
        exploration_final_eps: Epsilon after that.
        exploration_spread: Gives the envs log-spaced rates, from epsilon to epsilon ** (1 + exploration_spread). By
            default 2 if there are several envs.
        batch_size: Sequences in a gradient step, on each rank.
        buffer_size: Env steps in the replay, on each rank.
        prioritized_replay_alpha: The power of a sequence's priority to which its chance is proportional. 0 is uniform.
        prioritized_replay_beta: The power of the importance weights.
        priority_eta: The share of a sequence's largest error in its priority. The rest is its mean error.
        learning_starts: Env steps before the first gradient step, which also waits for a whole sequence.
        target_update_period: Gradient steps between copies of the network to the target network.
    """
    shape = kit.SequenceShape(burn_in, sequence_length, sequence_period or math.ceil(sequence_length / 2), n_step)
    if shape.period > sequence_length:
        raise kit.UsageError(
            f"With sequence_period={sequence_period} and sequence_length={sequence_length}, the steps between two "
            "sequences would never be trained on. Lower sequence_period, or leave it out."
        )
    run = kit.current_run()
    current_lr, envs = run.schedule("lr", lr), run.communicator.gather(run.env.num_envs)
    if run.has_steps and buffer_size < (least := shape.least_stored * max(envs)):
        raise kit.UsageError(
            f"A replay of {buffer_size:,} steps can't hold a whole sequence of each of {max(envs)} env(s). "
            f"Set buffer_size to at least {least:,}, or lower burn_in and sequence_length."
        )
    epsilon = LinearSchedule(exploration_fraction * total_timesteps, exploration_final_eps).value
    if exploration_spread is None:
        exploration_spread = USUAL_SPREAD if sum(envs) > 1 else 0
    powers = kit.rate_powers(exploration_spread, run.env.num_envs, run.communicator)
    agent = run.build(
        nlstm=nlstm,
        hiddens=list(hiddens),
        dueling=dueling,
        previous_reward=previous_reward,
        burn_in=burn_in,
        priority_eta=priority_eta,
        adam_epsilon=adam_epsilon,
        max_grad_norm=max_grad_norm,
        target_update_period=target_update_period,
        unsaved={"acts_on_whole_values": run.has_actors},
    )
    explorer, width = run.actors(kit.QExplorer, notes_values=run.has_actors), agent.online.memory_width
    extras = (kit.QExplorer.VALUES if run.has_actors else {}) | (kit.QExplorer.REWARD if previous_reward else {})
    other_bytes = kit.SequenceReplay.bytes_per_step(shape, width)
    store = run.replay(buffer_size, extras=extras, other_bytes=other_bytes, is_tracked=False)
    replay = run.track("replay", kit.SequenceReplay(store, shape, width, prioritized_replay_alpha))
    if run.has_actors:  # at the highest priority, a replay that fills quickly would serve only its newest sequences
        replay.first_priorities = functools.partial(first_priorities, store, shape, gamma, priority_eta)
        run.compare_by("first_priorities", True)
    starts = max(learning_starts, (shape.reach - 1) * sum(envs))  # it needs a whole sequence
    pace = kit.Pace(run, store, train_freq, gradient_steps, starts, steps_per_item=shape.period)
    update = run.compile_steps(agent.update)

    for _ in run.updates(pace.steps, log_interval=log_interval):
        agent.policy.epsilon = epsilon(run.steps)
        for step in pace.collect(explorer, epsilon=agent.policy.epsilon**powers):
            replay.note_memories(step.pop("memory"))
            store.add(**step)
        run.record()
        for count in pace.gradient_steps_due(batch_size * (burn_in + shape.reach)):
            slots, weights = replay.draw(run.rng.random((count, batch_size)), prioritized_replay_beta)
            metrics = update(replay.sequences(slots, gamma), weights, lr=current_lr())
            errors = metrics.pop("priorities")
            run.log(metrics | {"epsilon": agent.policy.epsilon})
            if math.isfinite(errors.sum()):  # otherwise the run is about to stop and say why
                replay.priorities.update(slots, errors.clip(MIN_PRIORITY))
    return run.model
