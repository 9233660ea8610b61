"""DDPG with a distributional critic and n-step returns (Barth-Maron et al., 2018, arXiv:1804.08617)."""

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
from baselines._replay.table import Column
from baselines._tensor.network_choice import check_network_options
from baselines._tensor.twin_critics import wide_by_default
from baselines._training.end_atoms import EndAtoms
from baselines._training.off_policy import Pace, ReplayCollector
from baselines._training.options import RunOptions
from baselines._training.return_range import chosen_ends, follow_returns
from baselines._training.run import Run
from baselines.d4pg._model import SUPPORT, Model

__all__ = ["learn"]

_OF_MODEL = (*SUPPORT, "action_noise", "max_grad_norm", "max_action_grad_norm", "target_update_period")


@checked
def learn(
    *,
    network: Any = "ln_mlp",
    env: Any,
    total_timesteps: Natural,
    seed: Seed | None = None,
    lr: Scheduled = 1e-4,
    gamma: Fraction = 0.99,
    n_step: Count = 5,
    v_min: float | None = None,
    v_max: float | None = None,
    num_atoms: Count = 51,
    action_noise: NonNegative = 0.3,
    target_update_period: Count = 100,
    max_grad_norm: Positive | None = 40.0,
    max_action_grad_norm: Positive | None = 1.0,
    batch_size: Count = 256,
    buffer_size: Count = 1_000_000,
    learning_starts: Natural = 1000,
    train_freq: Count = 8,
    gradient_steps: Count = 1,
    log_interval: Count = 1000,
    load_path: PathLike | None = None,
    options: RunOptions | None = None,
    **network_kwargs: Any,
) -> Model:
    """Train a policy with D4PG, and return the model.

    Args:
        network: A registered name, a Keras layer or model, or a function from observations to features. The actor
            and the critic each get a copy. Here an mlp has 256 ReLUs in each layer, unless its options say otherwise.
        env: An id, a Gymnasium env or vector env, a VecEnv, a dm_env env, or an env in the old gym protocol.
        total_timesteps: Env steps over all envs and ranks. 0 only builds the model and loads it.
        seed: Seeds the weights, the actions and the envs. By default one is drawn and logged.
        lr: Adam's learning rate, or a function of f, which falls from 1 to 0 over the run.
        gamma: Discount.
        n_step: Rewards in a target before it bootstraps.
        v_min: The lowest discounted return that the critic can express. By default it follows the data.
        v_max: The highest, likewise.
        num_atoms: The returns that the critic gives a probability for, evenly spaced from v_min to v_max.
        action_noise: Standard deviation of the exploration noise, for actions that run from -1 to 1.
        target_update_period: Gradient steps between copies to the target actor and the target critic.
        max_grad_norm: The actor's and the critic's gradients are each clipped to this norm. None doesn't clip.
        max_action_grad_norm: The same for each sample's gradient of the value by the action.
        batch_size: Transitions in a gradient step, on each rank.
        buffer_size: Transitions in the replay, on each rank.
        learning_starts: Steps with uniformly random actions, before the first gradient step.
        train_freq: Env steps between updates.
        gradient_steps: Gradient steps in an update.
        log_interval: Env steps between log rows.
        load_path: A saved model to start from.
        options: Logging, evaluation and the other settings that all algorithms share.
        network_kwargs: Options of the named network, such as num_hidden.
    """
    arguments = dict(locals())
    check_network_options(network, network_kwargs, options_of(learn))

    with Run("d4pg", arguments) as run:
        current_lr, interface = run.schedule("lr", lr), EnvSpec.of(run.env)
        settings = {name: arguments[name] for name in _OF_MODEL} | chosen_ends(run)
        model = Model(interface, wide_by_default(network, network_kwargs), None, **settings)
        end_atoms = EndAtoms(settings["v_min"], settings["v_max"], target_update_period, run.communicator.is_root)
        collector = ReplayCollector(run, interface, buffer_size, Column((model._unit.size,)), model._unit.to_env)
        pace = Pace(run, collector.replay, train_freq, gradient_steps, learning_starts)

        def take_step() -> None:
            collector.take(model._explore(collector.inputs, run.rng, pace.acts_at_random))

        for count in pace.interleave(model, collector, take_step, batch_size, log_interval):
            if not pace.figures:
                moving_ends = follow_returns(run, pace, collector.replay, model._atoms)
            batches = collector.replay.sample(run.rng, (count, batch_size), gamma, n_step)
            figures, end_masses = model._update(batches, current_lr())
            pace.figures = figures | end_atoms.watch(end_masses) | moving_ends
    return model
