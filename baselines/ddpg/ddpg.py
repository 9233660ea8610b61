"""Deep deterministic policy gradients (Lillicrap et al., 2016, arXiv:1509.02971)."""

import functools
import math
from typing import Any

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
from baselines._training.limits import Limits
from baselines._training.options import RunOptions
from baselines._training.run import Run
from baselines.ddpg._collector import NoisyCollector
from baselines.ddpg._evaluation import Evaluation
from baselines.ddpg._model import Model
from baselines.ddpg._network import choose_network

__all__ = ["learn"]

_DEFAULT_EPOCHS = 500


@checked
def learn(
    network: Any,
    env: Any,
    seed: Seed | None = None,
    total_timesteps: Natural | None = None,
    nb_epochs: Count | None = None,
    nb_epoch_cycles: Count = 20,
    nb_rollout_steps: Count = 100,
    reward_scale: float = 1.0,
    render: bool = False,
    render_eval: bool = False,
    noise_type: str | None = "adaptive-param_0.2",
    normalize_returns: bool = False,
    normalize_observations: bool = True,
    critic_l2_reg: NonNegative = 0.01,
    actor_lr: Scheduled = 1e-4,
    critic_lr: Scheduled = 1e-3,
    popart: bool = False,
    gamma: Fraction = 0.99,
    clip_norm: Positive | None = None,
    nb_train_steps: Natural = 50,
    nb_eval_steps: Count = 100,
    batch_size: Count = 64,
    tau: Fraction = 0.01,
    eval_env: Any = None,
    param_noise_adaption_interval: Count = 50,
    *,
    load_path: PathLike | None = None,
    buffer_size: Count = 1_000_000,
    learning_starts: Natural = 0,
    n_step: Count = 1,
    options: RunOptions | None = None,
    **network_kwargs: Any,
) -> Model:
    """Train a policy with DDPG, and return the model. All noise is relative to actions that run from -1 to 1.

    Args:
        network: A registered name, a Keras layer or model, a function from observations to features, or a factory
            of such functions. The actor and the critic each get a copy.
        env: An id, a Gymnasium env or vector env, a VecEnv, or an env in the old gym protocol.
        seed: Seeds the weights, the noise and the envs. By default one is drawn and logged.
        total_timesteps: Env steps over all envs and ranks. 0 only builds the model and loads it.
        nb_epochs: Ends the run after this many epochs, unless its steps are used up first. With neither, 500.
        nb_epoch_cycles: Cycles in an epoch, which ends with a log row.
        nb_rollout_steps: Steps of each env in a cycle.
        reward_scale: Multiplies the rewards that are learned from, but not the logged returns.
        render: Whether to show the training env at each step.
        render_eval: Whether to show the evaluation env at each step.
        noise_type: none, or a comma list of adaptive-param_X, normal_X and ou_X, with X a standard deviation.
        normalize_returns: Whether the critic is fitted to targets that are standardised by running statistics.
        normalize_observations: Whether the model standardises observations by running statistics. It leaves
            images alone, and observations that VecNormalize has standardised.
        critic_l2_reg: The weight of half the squares of the critic's hidden kernels in its loss.
        actor_lr: Adam's learning rate for the actor, or a function of f, which falls from 1 to 0 over the run.
        critic_lr: Likewise for the critic.
        popart: With normalize_returns, whether the critic's values are preserved when the statistics move.
        gamma: Discount.
        clip_norm: The bound on the norm of each weight tensor's gradient.
        nb_train_steps: Gradient steps in a cycle.
        nb_eval_steps: An evaluation episode is ended after this many steps for each cycle of an epoch.
        batch_size: Transitions in a gradient step, on each rank.
        tau: The share of the way that the targets move after each gradient step.
        eval_env: The same as eval_env in options.
        param_noise_adaption_interval: Gradient steps of a cycle between adaptations of the parameter noise.
        load_path: A saved model to start from.
        buffer_size: Transitions in the replay, on each rank.
        learning_starts: Steps with uniformly random actions, before the first gradient step.
        n_step: Rewards in a target before it bootstraps.
        options: Logging, evaluation and the other settings that all algorithms share.
        network_kwargs: Options of the named network or the factory, such as num_hidden.
    """
    arguments = dict(locals())
    if popart and not normalize_returns:
        raise UsageError("popart follows the statistics of normalize_returns, which is off. Set both, or neither.")
    limits = Limits(updates=_most_epochs(total_timesteps, nb_epochs) * nb_epoch_cycles)
    evaluation = functools.partial(Evaluation, longest_episode=nb_epoch_cycles * nb_eval_steps, render=render_eval)

    with Run("ddpg", arguments, limits=limits) as run:
        current_actor_lr, current_critic_lr = run.schedule("actor_lr", actor_lr), run.schedule("critic_lr", critic_lr)
        model = Model(
            EnvSpec.of(run.env),
            choose_network(network, network_kwargs, options_of(learn)),
            None,
            noise_type=noise_type,
            normalize_observations=normalize_observations,
            normalize_returns=normalize_returns,
            popart=popart,
            critic_l2_reg=critic_l2_reg,
            clip_norm=clip_norm,
            tau=tau,
        )
        collector = NoisyCollector(run, model, buffer_size, learning_starts, reward_scale, render)
        replay, epoch = collector.replay, collector.epoch
        adapts = model._perturbed is not None
        steps_per_call = param_noise_adaption_interval if adapts else max(nb_train_steps, 1)

        cycle_steps = nb_rollout_steps * run.env.num_envs
        for cycle in run.updates(model, collector, cycle_steps, replay=replay, evaluation=evaluation):
            collector.roll_out(nb_rollout_steps)
            for taken in range(0, nb_train_steps if collector.is_learning else 0, steps_per_call):
                slots = replay.uniform_slots(run.rng, (min(steps_per_call, nb_train_steps - taken), batch_size))
                batches = replay.transitions(slots, gamma, n_step)
                if adapts:
                    epoch.add_distance(model._adapt_parameter_noise(batches.inputs[0], run.rng))
                epoch.add_losses(model._update(batches, current_actor_lr(), current_critic_lr()))

            epochs, ends_epoch = math.ceil(cycle / nb_epoch_cycles), cycle % nb_epoch_cycles == 0
            is_logged = ends_epoch or run.steps >= run.total_steps
            row = epoch.full_row(epochs, batch_size) if is_logged else epoch.short_row(epochs)
            if ends_epoch:
                epoch.clear()
            run.finish_update(row, log=is_logged)
    return model


def _most_epochs(total_timesteps: int | None, nb_epochs: int | None) -> int:
    """0 is no limit. A run of 0 steps gets none, so that it only loads."""
    if total_timesteps == 0:
        return 0
    return nb_epochs or (_DEFAULT_EPOCHS if total_timesteps is None else 0)
