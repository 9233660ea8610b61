"""Deep Q-networks (Mnih et al., 2015), with double Q-learning, duelling streams and prioritised replay."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from baselines._arguments import (
    Count,
    Fraction,
    Natural,
    NonNegative,
    PathLike,
    Positive,
    Scheduled,
    Seed,
    checked,
    options_of,
)
from baselines._envs.spec import EnvSpec
from baselines._errors import UsageError
from baselines._tensor.network_choice import NetworkChoice, check_network_options
from baselines._training.off_policy import Pace
from baselines._training.options import RunOptions
from baselines._training.run import Run
from baselines.common.schedules import LinearSchedule
from baselines.deepq._best import BestModel, file_in
from baselines.deepq._explorer import Explorer
from baselines.deepq._model import ActWrapper

__all__ = ["ActWrapper", "learn", "load_act"]

Model = ActWrapper
load_act = ActWrapper.load_act


@checked
def learn(
    env: Any,
    network: Any,
    seed: Seed | None = None,
    lr: Scheduled = 5e-4,
    total_timesteps: Natural = 100_000,
    buffer_size: Count = 50_000,
    exploration_fraction: NonNegative = 0.1,
    exploration_final_eps: Fraction = 0.02,
    train_freq: Count = 1,
    batch_size: Count = 32,
    print_freq: Count | None = 100,
    checkpoint_freq: Count | None = 10_000,
    checkpoint_path: PathLike | None = None,
    learning_starts: Natural = 1000,
    gamma: Fraction = 1.0,
    target_network_update_freq: Count = 500,
    prioritized_replay: bool = False,
    prioritized_replay_alpha: NonNegative = 0.6,
    prioritized_replay_beta0: Fraction = 0.4,
    prioritized_replay_beta_iters: Count | None = None,
    prioritized_replay_eps: Positive = 1e-6,
    param_noise: bool = False,
    callback: Callable[[dict[str, Any], dict[str, Any]], Any] | None = None,
    load_path: PathLike | None = None,
    *,
    hiddens: Sequence[Count] = (256,),
    dueling: bool = True,
    layer_norm: bool = False,
    n_step: Count = 1,
    gradient_steps: Count = 1,
    noisy_sigma: Positive | None = None,
    exploration_spread: NonNegative | None = None,
    huber: bool = True,
    mask_actions: bool = False,
    options: RunOptions | None = None,
    **network_kwargs: Any,
) -> ActWrapper:
    """Train a Q-network for Discrete actions, and return the model. Steps are env steps over all envs and ranks.

    Args:
        env: An id, a Gymnasium env or vector env, a VecEnv, or an env in the old gym protocol.
        network: A registered name, a Keras layer or model, or a function from observations to features.
        seed: Seeds the weights, the actions and the envs. By default one is drawn and logged.
        lr: Adam's learning rate, or a function of f, which falls from 1 to 0 over the run.
        total_timesteps: Steps to train for. 0 only builds the model and loads it.
        buffer_size: Transitions in the replay, on each rank.
        exploration_fraction: The share of the run over which epsilon, the rate of random actions, falls from 1.
        exploration_final_eps: Epsilon after that.
        train_freq: Steps between updates.
        batch_size: Transitions in a gradient step, on each rank.
        print_freq: Episodes between log rows. With None only the end is logged.
        checkpoint_freq: Steps between looks at the mean return of the last 100 episodes. The model with the highest
            is the one returned. With None it is the latest.
        checkpoint_path: A folder that keeps the best model. If it has one, training starts from that.
        learning_starts: Steps before the first gradient step.
        gamma: Discount.
        target_network_update_freq: Steps between copies of the network to the target network.
        prioritized_replay: Whether transitions with larger errors are replayed more often.
        prioritized_replay_alpha: The power of the error to which the chance of a replay is proportional.
        prioritized_replay_beta0: The first power of the importance weights, which rises to 1.
        prioritized_replay_beta_iters: Steps over which it rises. By default the whole run.
        prioritized_replay_eps: Is added to each error, so that every transition has a chance.
        param_noise: Whether to explore by noise on the weights, which is scaled to act as epsilon would.
        callback: Called before each step with a dict of t, episode_rewards and act, and this module's globals. A
            true result stops the run.
        load_path: A saved model to start from, unless checkpoint_path has one.
        hiddens: The sizes of the ReLU layers in each stream that follows the network.
        dueling: Whether a second stream gives the state's value, and the first only the actions' advantages.
        layer_norm: Whether to normalise the streams' hidden layers.
        n_step: Rewards in a target before it bootstraps.
        gradient_steps: Gradient steps in an update.
        noisy_sigma: Makes the streams' layers noisy, with learned deviations that start at this over the root of a
            layer's inputs. 0.5 is usual. Epsilon applies as well.
        exploration_spread: Gives the envs log-spaced rates, from epsilon to epsilon ** (1 + exploration_spread).
        huber: Whether errors above 1 count linearly. That damps outliers, but underrates rare large rewards.
        mask_actions: Whether to choose only among the actions that info["action_mask"] allows.
        options: Logging, evaluation and the other settings that all algorithms share.
        network_kwargs: Options of the named network, such as num_hidden.
    """
    arguments = dict(locals())
    check_network_options(network, network_kwargs, options_of(learn))
    if param_noise and (noisy_sigma or exploration_spread):
        raise UsageError("param_noise can't be combined with noisy_sigma or exploration_spread. Leave one out.")
    best_file = file_in(checkpoint_path)

    with Run("deepq", arguments, start_file=best_file) as run:
        current_lr = run.schedule("lr", lr)
        epsilon = LinearSchedule(exploration_fraction * total_timesteps, exploration_final_eps).value
        beta = LinearSchedule(prioritized_replay_beta_iters or total_timesteps, 1, prioritized_replay_beta0).value
        streams = run.arguments  # an old model's fill in those that the caller left out
        model = ActWrapper(
            EnvSpec.of(run.env, mask_actions),
            NetworkChoice(network, network_kwargs),
            None,
            huber,
            hiddens=list(streams["hiddens"]),
            dueling=streams["dueling"],
            layer_norm=streams["layer_norm"],
            noisy_sigma=noisy_sigma,
        )
        alpha = prioritized_replay_alpha if prioritized_replay else None
        explorer = Explorer(run, model, buffer_size, alpha, exploration_spread, param_noise)
        replay, best = explorer.replay, BestModel(run, model, best_file)
        pace = Pace(run, replay, train_freq, gradient_steps, learning_starts)
        has_callback = any(run.communicator.gather(callback is not None))

        def callback_stops(t: int) -> bool:
            seen = {"t": t, "episode_rewards": explorer.episode_rewards, "act": model}
            return any(run.communicator.gather(bool(callback and callback(seen, globals()))))

        def learn_from_replay(count: int) -> float:
            slots, weights = explorer.draw((count, batch_size), beta(run.steps))
            batches, next_allowed = replay.transitions(slots, gamma, n_step), explorer.next_allowed(slots, n_step)
            loss, errors = model._update(batches, next_allowed, weights, current_lr(), rng=run.rng)
            if prioritized_replay and math.isfinite(loss):  # otherwise the run is about to stop and say why
                replay.priorities.update(slots, np.abs(errors, dtype=np.float64) + prioritized_replay_eps)
            return loss

        for _ in run.updates(
            model, explorer, pace.steps_on_this_rank, replay=replay, before_first=best.announce_start, best=best
        ):
            episodes_before, is_stopped, losses = run.episodes.count, False, {}
            for t in range(run.steps - pace.vector_steps * pace.all_envs, run.steps, pace.all_envs):
                if is_stopped := has_callback and callback_stops(t):
                    run.steps = t
                    break
                for _ in explorer.turns(1):
                    explorer.explore(epsilon(t))
            run.record(explorer.take_episodes())
            model._epsilon = epsilon(run.steps)

            if pace.is_learning and not is_stopped:
                for count in pace.gradient_steps_due(batch_size):
                    losses["loss"] = learn_from_replay(count)
                if pace.crossed(target_network_update_freq):
                    model._update_target()
                if checkpoint_freq and pace.crossed(checkpoint_freq):
                    best.keep_if_record()

            row = {
                "steps": run.steps,
                "episodes": run.episodes.count,
                "mean 100 episode reward": run.episodes.mean_return,
                "% time spent exploring": int(100 * model._epsilon + 1e-9),
            }
            is_logged = print_freq is not None and run.episodes.count // print_freq > episodes_before // print_freq
            run.finish_update(row | losses, log=is_logged, stop=is_stopped)
    return model
