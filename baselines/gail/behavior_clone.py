"""Behavioural cloning under the signature of OpenAI Baselines."""

import math
import os
import tempfile
from collections.abc import Callable
from typing import Any

from baselines import bc, kit

from .dataset.mujoco_dset import Mujoco_Dset, demonstrations_in

__all__ = ["learn"]


@kit.checked
def learn(
    env: Any,
    policy_func: Callable[..., Any],
    dataset: Any,
    optim_batch_size: kit.Count = 128,
    max_iters: kit.Count = 10_000,
    adam_epsilon: float = 1e-5,
    optim_stepsize: float = 3e-4,
    ckpt_dir: kit.PathLike | None = None,
    log_dir: kit.PathLike | None = None,
    task_name: str | None = None,
    verbose: bool = False,
    *,
    seed: int | None = None,
    options: kit.RunOptions | None = None,
) -> str:
    """`bc.learn` under the signature of OpenAI Baselines. Returns the path of the saved model.

    Args:
        env: It gives the spaces. Box actions are cloned by the mse loss, and others by logp.
        policy_func: Makes an MlpPolicy from (name, ob_space, ac_space).
        dataset: A Mujoco_Dset, whose split val is held out.
        max_iters: Gradient steps.
        ckpt_dir: The model is saved there as task_name. By default it goes to a temporary folder.
        log_dir: The run's folder. By default the logger's.
        verbose: Whether to log the losses ten times, and not only at the end.
    """
    communicator, demos = kit.Communicator(), demonstrations_in(dataset)
    folder = ckpt_dir or communicator.broadcast(tempfile.mkdtemp() if communicator.is_root else "")
    path = os.path.join(folder, task_name or "model")
    shared: dict[str, Any] = {"seed": seed, "options": options, "log_path": log_dir, "save_path": path, "preset": False}
    bc.learn(
        env=env,
        total_timesteps=max_iters,
        expert_path=demos,
        loss=None,
        validation_fraction=len(dataset.rows["val"]) / len(demos) if isinstance(dataset, Mujoco_Dset) else 0,
        lr=optim_stepsize,
        adam_epsilon=adam_epsilon,
        batch_size=optim_batch_size,
        gradient_steps=math.gcd(max_iters, 100),
        log_interval=math.ceil(max_iters / 10) if verbose else max_iters,
        policy_fn=policy_func,
        **shared,
    )
    communicator.barrier()
    return path
