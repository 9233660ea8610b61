"""Conservative Q-learning: SAC on a fixed dataset (Kumar et al., 2020, arXiv:2006.04779)."""

import warnings
from typing import Any

import numpy as np
from gymnasium import spaces

from baselines._arguments import Count, Fraction, Natural, NonNegative, PathLike, Scheduled, Seed, checked, options_of
from baselines._demos.examples import ExpertPath
from baselines._envs.spec import EnvSpec
from baselines._errors import UsageError
from baselines._replay.store import Transitions
from baselines._tensor.network_choice import check_network_options
from baselines._tensor.twin_critics import wide_by_default
from baselines._training.off_policy import in_stacks
from baselines._training.offline import finish_offline_update, is_due, offline_updates, read_examples
from baselines._training.options import RunOptions
from baselines._training.run import Run
from baselines.cql._discrete_model import DiscreteModel
from baselines.cql._model import Model

__all__ = ["learn"]

_PENALTY_SAMPLES = 10


@checked
def learn(
    *,
    env: Any,
    total_timesteps: Natural,
    expert_path: ExpertPath | None = None,
    network: Any = "mlp",
    seed: Seed | None = None,
    expert_episodes: Count | None = None,
    penalty_weight: NonNegative = 5.0,
    target_gap: float | None = None,
    penalty_samples: Count | None = None,
    cloning_steps: Natural = 50_000,
    ent_coef: NonNegative = 0.0,
    normalize_rewards: bool = False,
    lr: Scheduled = 3e-4,
    actor_lr: Scheduled = 3e-5,
    gamma: Fraction = 0.99,
    tau: Fraction = 0.005,
    batch_size: Count = 256,
    gradient_steps: Count = 100,
    log_interval: Count = 1000,
    load_path: PathLike | None = None,
    options: RunOptions | None = None,
    **network_kwargs: Any,
) -> Model | DiscreteModel:
    """Learn the best policy that a dataset's rewards support, and return the model. Steps are gradient steps.

    Args:
        env: An id or any env that the other algorithms take. It gives the spaces, and is never stepped.
        total_timesteps: Gradient steps, rounded down to whole updates. 0 only builds the model and loads it.
        expert_path: The dataset, which needn't be an expert's: a file from baselines record, a Minari dataset's
            folder or id, or a list of those.
        network: A registered name, a Keras layer or model, or a function from observations to features. The actor
            and each critic get a copy. Here an mlp has 256 ReLUs in each layer, unless its options say otherwise.
        seed: Seeds the weights and the batches. By default one is drawn and logged.
        expert_episodes: How many episodes to take from the start of each file. By default all.
        penalty_weight: Weight of the gap by which the critics value other actions above the data's.
        target_gap: Makes that weight a learned one, which starts at penalty_weight and steers the gap to this.
        penalty_samples: For Box actions, how many are drawn for the gap from each of three sources. By default 10.
        cloning_steps: Gradient steps at the start in which the actor only imitates the data.
        ent_coef: Weight of the entropy in the actor's loss after that.
        normalize_rewards: Whether to scale the data's rewards to a mean size of 1, which the weights above suit.
        lr: Adam's learning rate for the critics and a learned weight, or a function of f, which falls from 1 to 0.
        actor_lr: Likewise for the actor.
        gamma: Discount.
        tau: The share of the way that the targets move at each gradient step.
        batch_size: Transitions in a gradient step, on each rank.
        gradient_steps: Gradient steps in an update.
        log_interval: Gradient steps between log rows.
        load_path: A saved model to start from.
        options: Logging, evaluation and the other settings that all algorithms share.
        network_kwargs: Options of the named network, such as num_hidden.
    """
    arguments = dict(locals())
    check_network_options(network, network_kwargs, options_of(learn))
    if target_gap is not None and penalty_weight == 0:
        raise UsageError("A learned penalty_weight can't start from 0. Raise it, or leave out target_gap.")

    with Run("cql", arguments) as run:
        current_lr, current_actor_lr = run.schedule("lr", lr), run.schedule("actor_lr", actor_lr)
        interface = EnvSpec.of(run.env)
        model = _model_class(interface, penalty_samples)(
            interface,
            wide_by_default(network, network_kwargs),
            None,
            tau=tau,
            ent_coef=ent_coef,
            penalty_weight=penalty_weight,
            target_gap=target_gap,
            normalize_rewards=normalize_rewards,
            penalty_samples=penalty_samples or _PENALTY_SAMPLES,
        )
        examples = read_examples(run, interface, expert_path, expert_episodes)
        if examples is not None:
            examples.require(["rewards", "next_observations", "terminals"], "cql")
            actions = model._stored_actions(examples)
            rewards = (examples.demos.rewards * getattr(interface.recipe, "reward_scale", 1)).astype(np.float32)
            if normalize_rewards:
                rewards /= np.mean(run.communicator.gather(float(np.abs(rewards).mean()))) or 1
            if total_timesteps <= cloning_steps and run.communicator.is_root:
                message = f"The run ends at step {total_timesteps:,}, while it still only clones. Lower cloning_steps."
                warnings.warn(message, stacklevel=3)

        for _ in offline_updates(run, model, examples, gradient_steps):
            taken = run.steps - gradient_steps
            for count in in_stacks(gradient_steps, 2 * batch_size * examples.row_bytes):
                rows = run.rng.integers(len(examples), size=(count, batch_size))
                inputs, next_inputs = examples.inputs(rows), examples.inputs(rows, "next_observations")
                discounts = examples.discounts(rows, gamma, run.bootstrap_time_limits)
                batches = Transitions(inputs, actions[rows], rewards[rows], discounts, next_inputs)
                is_cloning = taken + np.arange(count) < cloning_steps
                figures = model._update(batches, is_cloning, run.rng, current_lr(), current_actor_lr())
                taken += count
            finish_offline_update(run, figures, is_due(run, gradient_steps, log_interval))
    return model


def _model_class(interface: EnvSpec, penalty_samples: int | None) -> type[Model] | type[DiscreteModel]:
    space = interface.action_space
    if not isinstance(space, spaces.Box | spaces.Discrete):
        raise UsageError(f"cql needs Box or Discrete actions, and this env has {space}. Use bc for it.")
    if isinstance(space, spaces.Discrete) and penalty_samples is not None:
        raise UsageError("The gap is exact for Discrete actions, so none are sampled. Leave out penalty_samples.")
    return Model if isinstance(space, spaces.Box) else DiscreteModel
