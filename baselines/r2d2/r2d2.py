"""Recurrent replay distributed DQN (Kapturowski et al., 2019, OpenReview r1lyTjAqYX)."""

import math
from collections.abc import Sequence
from typing import Any

from baselines._arguments import Count, Fraction, Natural, NonNegative, PathLike, Positive, Scheduled, Seed, checked
from baselines._envs.spec import EnvSpec
from baselines._errors import UsageError
from baselines._replay.sequences import SequenceShape
from baselines._tensor.network_choice import NetworkChoice, check_network_options
from baselines._training.off_policy import Pace
from baselines._training.options import RunOptions
from baselines._training.run import Run
from baselines.common.schedules import LinearSchedule
from baselines.r2d2._collector import SequenceCollector
from baselines.r2d2._model import SETTINGS, Model

__all__ = ["learn"]

_MIN_PRIORITY = 1e-6  # so that every sequence keeps a chance


@checked
def learn(
    *,
    network: Any = "mlp",
    env: Any,
    total_timesteps: Natural,
    seed: Seed | None = None,
    nlstm: Count = 512,
    hiddens: Sequence[Count] = (512,),
    dueling: bool = True,
    burn_in: Natural = 40,
    sequence_length: Count = 80,
    sequence_period: Count | None = None,
    lr: Scheduled = 1e-4,
    adam_epsilon: Positive = 1e-3,
    max_grad_norm: Positive | None = 80,
    gamma: Fraction = 0.997,
    n_step: Count = 5,
    exploration_fraction: NonNegative = 0.0,
    exploration_final_eps: Fraction = 0.1,
    exploration_spread: NonNegative | None = None,
    batch_size: Count = 64,
    buffer_size: Count = 1_000_000,
    prioritized_replay_alpha: NonNegative = 0.9,
    prioritized_replay_beta: Fraction = 0.6,
    priority_eta: Fraction = 0.9,
    learning_starts: Natural = 50_000,
    train_freq: Count = 640,
    gradient_steps: Count = 1,
    target_update_period: Count = 2500,
    mask_actions: bool = False,
    log_interval: Count = 10_000,
    load_path: PathLike | None = None,
    options: RunOptions | None = None,
    **network_kwargs: Any,
) -> Model:
    """Train a recurrent Q-network for Discrete actions, and return the model.

    Args:
        network: The feed-forward part before the LSTM: a registered name, a Keras layer or model, or a function.
        env: An id, a Gymnasium env or vector env, a VecEnv, or an env in the old gym protocol.
        total_timesteps: Env steps over all envs and ranks. 0 only builds the model and loads it.
        seed: Seeds the weights, the actions and the envs. By default one is drawn and logged.
        nlstm: Units of the LSTM, which gets the network's features and the previous action.
        hiddens: The sizes of the ReLU layers in each stream that follows the LSTM.
        dueling: Whether a second stream gives the state's value, and the first only the actions' advantages.
        burn_in: Steps before a sequence that only bring its stored LSTM state up to date.
        sequence_length: Steps of a sequence that are trained on. Gradients reach no further back.
        sequence_period: Steps of an env between two sequences, at most sequence_length. By default half of that.
        lr: Adam's learning rate, or a function of f, which falls from 1 to 0 over the run.
        adam_epsilon: Is added to the divisor of Adam's step.
        max_grad_norm: The longest gradient, or None for no limit.
        gamma: Discount.
        n_step: Rewards in a target before it bootstraps.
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
        train_freq: Env steps between updates.
        gradient_steps: Gradient steps in an update.
        target_update_period: Gradient steps between copies of the network to the target network.
        mask_actions: Whether to choose only among the actions that info["action_mask"] allows.
        log_interval: Env steps between log rows.
        load_path: A saved model to start from.
        options: Logging, evaluation and the other settings that all algorithms share.
        network_kwargs: Options of the named network, such as num_hidden.
    """
    arguments = dict(locals())
    check_network_options(network, network_kwargs, arguments)
    shape = SequenceShape(burn_in, sequence_length, sequence_period or math.ceil(sequence_length / 2), n_step)
    if shape.period > sequence_length:
        raise UsageError(
            f"With sequence_period={sequence_period} and sequence_length={sequence_length}, the steps between two "
            "sequences would never be trained on. Lower sequence_period, or leave it out."
        )

    with Run("r2d2", arguments) as run:
        current_lr = run.schedule("lr", lr)
        epsilon = LinearSchedule(exploration_fraction * total_timesteps, exploration_final_eps).value
        settings = {name: arguments[name] for name in SETTINGS} | {"hiddens": list(hiddens)}
        model = Model(EnvSpec.of(run.env, mask_actions), NetworkChoice(network, network_kwargs), None, **settings)
        collector = SequenceCollector(run, model, buffer_size, shape, prioritized_replay_alpha, exploration_spread)
        replay, starts = collector.sequences, max(learning_starts, collector.steps_before_first_sequence)
        pace = Pace(run, collector.replay, train_freq, gradient_steps, starts)

        def take_step() -> None:
            model._epsilon = epsilon(run.steps)
            collector.explore(model._epsilon)

        batch_steps = batch_size * (burn_in + shape.reach)
        for count in pace.interleave(model, collector, take_step, batch_steps, log_interval, replay):
            slots, weights = replay.draw(run.rng.random((count, batch_size)), prioritized_replay_beta)
            results = model._update((replay.sequences(slots, gamma), weights), current_lr())
            loss, mean_q = results[-1, :2].tolist()
            if math.isfinite(results.sum()):  # otherwise the run is about to stop and say why
                replay.priorities.update(slots, results[:, 2:].clip(_MIN_PRIORITY))
            pace.figures = {"loss": loss, "mean_q": mean_q, "epsilon": model._epsilon}
    return model
