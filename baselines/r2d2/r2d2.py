"""Recurrent replay distributed DQN (Kapturowski et al., 2019, OpenReview r1lyTjAqYX)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines import kit
from baselines.common.schedules import LinearSchedule

from . import defaults
from .agent import Agent, Policy

MIN_PRIORITY = 1e-6  # so that every sequence keeps a chance
USUAL_SPREAD = 2


class SequenceCollector(kit.Collector):
    """A collector that carries each env's recurrent state from step to step."""

    def __init__(self, *args: Any, policy: Policy, **options: Any) -> None:
        super().__init__(*args, **options)
        self.policy, self.state = policy, np.zeros((self.env.num_envs, policy.state_width), np.float32)

    def explore(self, rng: np.random.Generator, epsilon: Any) -> dict[str, Any] | None:
        """`take` with epsilon-greedy actions. The step's column memory is the LSTM's state from before it."""
        scores, memory = self.policy.outputs(self.obs, self.state)
        scores = scores if self.mask is None else np.where(self.mask, scores, -np.inf)
        actions = kit.epsilon_greedy(scores, epsilon, rng)
        step = self.take(actions, memory=self.state[:, : memory.shape[1]])
        state = self.policy.remember(memory, actions)
        self.state = kit.cleared(state, self.starts) if any(self.starts) else state
        return step

    def begin(self, obs: Any) -> None:
        super().begin(obs)
        self.state = np.zeros((self.env.num_envs, self.policy.state_width), np.float32)

    def get_state(self) -> kit.State:
        return super().get_state() | {"state": self.state}

    def set_state(self, state: kit.State) -> None:
        super().set_state(state)
        self.state = state["state"]


@kit.algorithm("r2d2", Agent, presets=defaults)
def learn(
    *,
    network: Any = "mlp",
    env: Any,
    total_timesteps: kit.Natural,
    nlstm: kit.Count = 512,
    hiddens: Sequence[kit.Count] = (512,),
    dueling: bool = True,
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
        burn_in=burn_in,
        priority_eta=priority_eta,
        adam_epsilon=adam_epsilon,
        max_grad_norm=max_grad_norm,
        target_update_period=target_update_period,
    )
    collector, width = run.collector(SequenceCollector, policy=agent.policy), agent.online.memory_width
    store = run.replay(buffer_size, other_bytes=kit.SequenceReplay.bytes_per_step(shape, width), is_tracked=False)
    replay = run.track("replay", kit.SequenceReplay(store, shape, width, prioritized_replay_alpha))
    steps_before_first_sequence = (shape.reach - 1) * sum(envs)
    pace = kit.Pace(run, store, train_freq, gradient_steps, max(learning_starts, steps_before_first_sequence))
    update = run.compile_steps(agent.update)

    for _ in run.updates(pace.steps, log_interval=log_interval):
        agent.policy.epsilon = epsilon(run.steps)
        rates = agent.policy.epsilon**powers
        for _ in collector.turns(pace.vector_steps):
            if step := collector.explore(run.rng, rates):
                replay.note_memories(step.pop("memory"))
                store.add(**step)
        run.record()
        for count in pace.gradient_steps_due(batch_size * (burn_in + shape.reach)):
            slots, weights = replay.draw(run.rng.random((count, batch_size)), prioritized_replay_beta)
            metrics = update(replay.sequences(slots, gamma), weights, lr=current_lr())
            priorities = metrics.pop("priorities")
            run.log(metrics | {"epsilon": agent.policy.epsilon})
            if math.isfinite(priorities.sum()):  # otherwise the run is about to stop and say why
                replay.priorities.update(slots, priorities.clip(MIN_PRIORITY))
    return run.model
