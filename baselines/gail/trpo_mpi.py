"""GAIL under the signature of OpenAI Baselines."""

import dataclasses
import os
from collections.abc import Callable
from typing import Any

import baselines
from baselines import kit

from . import gail
from .adversary import Default
from .dataset.mujoco_dset import demonstrations_in

__all__ = ["learn"]

_PRETRAIN_STEPS = 10_000
_PASSED_ON = (
    *("env", "g_step", "d_step", "timesteps_per_batch", "gamma", "lam", "max_kl", "cg_iters", "cg_damping"),
    *("vf_stepsize", "vf_iters", "max_episodes", "max_iters", "callback", "seed"),
)


@kit.checked
def learn(
    env: Any,
    policy_func: Callable[..., Any],
    reward_giver: Any,
    expert_dataset: Any,
    rank: kit.Natural,
    pretrained: bool,
    pretrained_weight: kit.PathLike | None,
    *,
    g_step: int,
    d_step: int,
    entcoeff: float,
    save_per_iter: kit.Count,
    ckpt_dir: kit.PathLike | None,
    log_dir: kit.PathLike | None,
    timesteps_per_batch: int,
    task_name: str | None,
    gamma: float,
    lam: float,
    max_kl: float,
    cg_iters: int,
    cg_damping: float = 0.01,
    vf_stepsize: float = 3e-4,
    d_stepsize: float = Default(3e-4),
    vf_iters: int = 3,
    max_timesteps: kit.Natural = 0,
    max_episodes: int = 0,
    max_iters: int = 0,
    callback: kit.LocalsCallback | None = None,
    seed: int | None = None,
    options: kit.RunOptions | None = None,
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
        raise kit.UsageError("A run needs one end. Set exactly one of max_timesteps, max_episodes and max_iters.")
    if isinstance(d_stepsize, Default) and not isinstance(getattr(reward_giver, "lr_rate", d_stepsize), Default):
        d_stepsize = reward_giver.lr_rate
    path = None if rank or ckpt_dir is None else os.path.join(ckpt_dir, task_name or "model")

    def save_if_due(status: baselines.RunStatus) -> None:
        if path is not None and status.update % save_per_iter == 0:
            status.model.save(path)

    options = options or kit.RunOptions()
    keywords: dict[str, Any] = {name: arguments[name] for name in _PASSED_ON} | {
        "options": dataclasses.replace(options, callbacks=[*options.callbacks, save_if_due]),
        "load_path": pretrained_weight,
        "log_path": log_dir,
        "save_path": path,
        "preset": False,
    }
    gail.learn(
        total_timesteps=max_timesteps,
        expert_path=demonstrations_in(expert_dataset),
        policy_fn=policy_func,
        adversary_fn=lambda env: reward_giver,
        ent_coef=entcoeff,
        d_stepsize=float(d_stepsize),
        pretrain_steps=_PRETRAIN_STEPS if pretrained and pretrained_weight is None else 0,
        **keywords,
    )
