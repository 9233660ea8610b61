"""GAIL under the signature of OpenAI Baselines."""

import dataclasses
import os
from collections.abc import Callable
from typing import Any

from baselines._arguments import Count, Natural, PathLike, checked, given_arguments
from baselines._errors import UsageError
from baselines._storage.atomic import check_writable_file
from baselines._training.callbacks import RunStatus
from baselines._training.iterations import LocalsCallback
from baselines._training.options import RunOptions
from baselines.gail import gail
from baselines.gail._script import with_log_dir
from baselines.gail.dataset.mujoco_dset import _demonstrations_in

__all__ = ["learn"]

_PRETRAIN_STEPS = 10_000
_PASSED_ON = (
    *("env", "g_step", "d_step", "timesteps_per_batch", "gamma", "lam", "max_kl", "cg_iters", "cg_damping"),
    *("vf_stepsize", "d_stepsize", "vf_iters", "max_episodes", "max_iters", "callback", "seed"),
)


@checked
def learn(
    env: Any,
    policy_func: Callable[..., Any],
    reward_giver: Any,
    expert_dataset: Any,
    rank: Natural,
    pretrained: bool,
    pretrained_weight: PathLike | None,
    *,
    g_step: int,
    d_step: int,
    entcoeff: float,
    save_per_iter: Count,
    ckpt_dir: PathLike | None,
    log_dir: PathLike | None,
    timesteps_per_batch: int,
    task_name: str | None,
    gamma: float,
    lam: float,
    max_kl: float,
    cg_iters: int,
    cg_damping: float = 0.01,
    vf_stepsize: float = 3e-4,
    d_stepsize: float = 3e-4,
    vf_iters: int = 3,
    max_timesteps: Natural = 0,
    max_episodes: int = 0,
    max_iters: int = 0,
    callback: LocalsCallback | None = None,
    seed: int | None = None,
    options: RunOptions | None = None,
) -> None:
    """Train the policy that `policy_func(name, ob_space, ac_space)` makes. `gail.learn` describes the other arguments.

    Args:
        reward_giver: A TransitionClassifier, which is trained.
        expert_dataset: A Mujoco_Dset.
        rank: Only a process with 0 saves the model to ckpt_dir.
        pretrained: Whether to clone the demonstrations first, if there is no pretrained_weight.
        pretrained_weight: A saved model to start from.
        entcoeff: The ent_coef of `gail.learn`.
        save_per_iter: Updates between saves of the model to ckpt_dir/task_name. It is saved at the end too.
        log_dir: The run's folder. By default the logger's.
        max_timesteps: The total_timesteps of `gail.learn`. Exactly one of the three limits must be above 0.
    """
    arguments = dict(locals())
    if sum(map(bool, (max_timesteps, max_episodes, max_iters))) != 1:
        raise UsageError("A run needs one end. Set exactly one of max_timesteps, max_episodes and max_iters.")
    keywords = {name: arguments[name] for name in _PASSED_ON}
    if "d_stepsize" not in given_arguments.get() and getattr(reward_giver, "_chosen_lr", None) is not None:
        keywords["d_stepsize"] = reward_giver._chosen_lr
    _train_and_save(
        None if rank or ckpt_dir is None else os.path.join(ckpt_dir, task_name or "model"),
        save_per_iter,
        with_log_dir(options, log_dir),
        total_timesteps=max_timesteps,
        expert_path=_demonstrations_in(expert_dataset),
        policy_fn=policy_func,
        adversary_fn=lambda env: reward_giver,
        ent_coef=entcoeff,
        pretrain_steps=_PRETRAIN_STEPS if pretrained and pretrained_weight is None else 0,
        load_path=pretrained_weight,
        **keywords,
    )


def _train_and_save(path: str | None, save_per_iter: int, options: RunOptions, **keywords: Any) -> None:
    def save_if_due(status: RunStatus) -> None:
        if path is not None and status.update % save_per_iter == 0:
            status.model.save(path)

    if path is not None:
        check_writable_file(path, "ckpt_dir")
    model = gail.learn(options=dataclasses.replace(options, callbacks=[*options.callbacks, save_if_due]), **keywords)
    if path is not None:
        model.save(path)
