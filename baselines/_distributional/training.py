"""The loop of c51, qrdqn, iqn and rainbow."""

import math
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np

from baselines._distributional.categorical import CategoricalModel
from baselines._distributional.model import DistributionalModel
from baselines._envs.spec import EnvSpec
from baselines._errors import UsageError
from baselines._tensor.network_choice import NetworkChoice, check_network_options
from baselines._training.end_atoms import EndAtoms
from baselines._training.off_policy import Pace
from baselines._training.return_range import chosen_ends, follow_returns
from baselines._training.run import Run
from baselines.common.schedules import LinearSchedule
from baselines.deepq._collector import QCollector

M = TypeVar("M", bound=DistributionalModel)

_MODEL_OPTIONS = ("hiddens", "dueling", "noisy_sigma", "double_q", "adam_epsilon", "max_grad_norm")
_MIN_PRIORITY = 1e-6  # so that every transition keeps a chance


def train(kind: type[M], arguments: dict[str, Any], *own_options: str) -> M:
    """`arguments` are all those of a `learn`. `own_options` name the ones that only this `kind` of model takes."""
    given = SimpleNamespace(**arguments)
    check_network_options(given.network, given.network_kwargs, arguments)
    if given.exploration_spread is not None and given.exploration_fraction == given.exploration_final_eps == 0:
        raise UsageError("Epsilon is always 0, so exploration_spread has no effect. Set exploration_final_eps too.")
    if not given.prioritized_replay and (given.prioritized_replay_alpha, given.prioritized_replay_beta0) != (0.5, 0.4):
        raise UsageError("prioritized_replay_alpha and prioritized_replay_beta0 need prioritized_replay. Set that too.")

    with Run(kind._name, arguments) as run:
        current_lr, total = run.schedule("lr", given.lr), given.total_timesteps
        epsilon = LinearSchedule(given.exploration_fraction * total, given.exploration_final_eps).value
        beta = LinearSchedule(total, 1, given.prioritized_replay_beta0).value
        ends = chosen_ends(run) if issubclass(kind, CategoricalModel) else {}
        model = kind(
            EnvSpec.of(run.env, given.mask_actions),
            NetworkChoice(given.network, given.network_kwargs),
            None,
            **{name: arguments[name] for name in (*_MODEL_OPTIONS, *own_options)} | ends,
        )
        alpha = given.prioritized_replay_alpha if given.prioritized_replay else None
        collector = QCollector(run, model, given.buffer_size, alpha, given.exploration_spread)
        replay = collector.replay
        pace = Pace(run, replay, given.train_freq, given.gradient_steps, given.learning_starts)
        end_atoms = None
        if isinstance(model, CategoricalModel):
            steps_per_copy = given.target_update_interval * given.gradient_steps / given.train_freq
            end_atoms = EndAtoms(ends["v_min"], ends["v_max"], steps_per_copy, run.communicator.is_root)

        def take_step() -> None:
            model._epsilon = epsilon(run.steps)
            collector.explore(model._epsilon)

        for count in pace.interleave(model, collector, take_step, given.batch_size, given.log_interval):
            is_first_stack = not pace.figures
            if is_first_stack and pace.crossed(given.target_update_interval):
                model._update_target()
            if is_first_stack and end_atoms is not None:
                moving_ends = follow_returns(run, pace, replay, model._online.atoms)

            slots, weights = collector.draw((count, given.batch_size), beta(run.steps))
            if weights is not None:  # by the whole replay's largest, one tiny loss would shrink every gradient
                weights /= weights.max(axis=1, keepdims=True)
            batches = replay.transitions(slots, given.gamma, given.n_step)
            next_allowed = collector.next_allowed(slots, given.n_step)
            losses, figures = model._update(batches, next_allowed, weights, run.rng, current_lr())

            loss, mean_q = figures[-1, :2].tolist()
            if given.prioritized_replay and math.isfinite(loss):  # otherwise the run is about to stop and say why
                replay.priorities.update(slots, np.clip(losses, _MIN_PRIORITY, model._max_priority))
            pace.figures = {"loss": loss, "mean_q": mean_q, "epsilon": model._epsilon}
            if end_atoms is not None:
                pace.figures |= end_atoms.watch(figures[:, 2:]) | moving_ends
    return model
