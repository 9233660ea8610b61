"""Clone demonstrations, save the policy, and evaluate it."""

import math
import os
import tempfile
from collections.abc import Callable, Sequence
from typing import Any

from baselines._arguments import Count, PathLike, checked
from baselines._mpi.communicator import Communicator
from baselines._storage.atomic import check_writable_file
from baselines._training.options import RunOptions
from baselines.bc import bc
from baselines.common.cmd_util import _current_id
from baselines.gail import _script
from baselines.gail.dataset.mujoco_dset import Mujoco_Dset, _demonstrations_in
from baselines.gail.run_mujoco import _report
from baselines.ppo1._script import reporting_errors

__all__ = ["learn", "main"]


@checked
def learn(
    env: Any,
    policy_func: Callable[..., Any],
    dataset: Any,
    optim_batch_size: Count = 128,
    max_iters: Count = 10_000,
    adam_epsilon: float = 1e-5,
    optim_stepsize: float = 3e-4,
    ckpt_dir: PathLike | None = None,
    log_dir: PathLike | None = None,
    task_name: str | None = None,
    verbose: bool = False,
    *,
    seed: int | None = None,
    options: RunOptions | None = None,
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
    communicator, demos = Communicator(), _demonstrations_in(dataset)
    folder = ckpt_dir or communicator.broadcast(tempfile.mkdtemp() if communicator.is_root else "")
    path = os.path.join(folder, task_name or "model")
    check_writable_file(path, "ckpt_dir")
    model = bc.learn(
        env=env,
        total_timesteps=max_iters,
        expert_path=demos,
        seed=seed,
        loss=None,
        validation_fraction=len(dataset._rows["val"]) / len(demos) if isinstance(dataset, Mujoco_Dset) else 0,
        lr=optim_stepsize,
        adam_epsilon=adam_epsilon,
        batch_size=optim_batch_size,
        gradient_steps=math.gcd(max_iters, 100),
        log_interval=math.ceil(max_iters / 10) if verbose else max_iters,
        policy_fn=policy_func,
        options=_script.with_log_dir(options, log_dir),
    )
    if communicator.is_root:
        model.save(path)
    communicator.barrier()
    return path


def main(args: Sequence[str] | None = None) -> None:
    parser = _script.training_parser(__doc__, cloning_steps=100_000)
    flags = parser.parse_args(args)
    with reporting_errors(parser):
        task, flags.env_id = _script.cloning_task(flags), _current_id(flags.env_id)
        path = learn(
            flags.env_id,
            _script.policy_function(flags.policy_hidden_size),
            Mujoco_Dset(flags.expert_path, traj_limitation=flags.traj_limitation),
            max_iters=flags.BC_max_iter,
            ckpt_dir=os.path.join(flags.checkpoint_dir, task),
            log_dir=os.path.join(flags.log_dir, task),
            task_name=task,
            verbose=True,
            seed=flags.seed,
            options=RunOptions(resume=flags.resume),
        )
        _report(flags, path, flags.save_sample)


if __name__ == "__main__":
    main()
