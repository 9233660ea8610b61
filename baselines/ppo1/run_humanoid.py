"""Train PPO1 on MuJoCo's humanoid, and save the model."""

import contextlib
import os
from collections.abc import Sequence

from baselines._arguments import PathLike
from baselines._mpi.launcher import launcher_rank
from baselines._storage.atomic import check_writable_file
from baselines._training.options import RunOptions
from baselines.common.cmd_util import make_mujoco_env
from baselines.ppo1._model import Model
from baselines.ppo1._script import running, script_parser
from baselines.ppo1.ppo1 import learn

__all__ = ["main", "train"]


def train(
    num_timesteps: int, seed: int | None, model_path: PathLike | None = None, options: RunOptions | None = None
) -> Model:
    """The policy learns from a tenth of the rewards. The logs show them whole."""
    if model_path is not None:
        check_writable_file(model_path, "model_path")
    with contextlib.closing(make_mujoco_env("Humanoid-v5", seed, reward_scale=0.1)) as env:
        model = learn(
            env=env, total_timesteps=num_timesteps, seed=seed, options=options, clip_param=0.1, optim_stepsize=1e-4
        )
    if model_path is not None and launcher_rank() == 0:
        model.save(model_path)
    return model


def main(args: Sequence[str] | None = None) -> None:
    parser = script_parser(__doc__, None, 5 * 10**7)
    parser.add_argument(
        "--model-path", "--model_path", metavar="FILE", help="Default: humanoid_policy in the run's folder."
    )
    with running(parser, args) as flags:
        train(
            flags.num_timesteps,
            flags.seed,
            flags.model_path or os.path.join(flags.log_path, "humanoid_policy"),
            flags.options,
        )


if __name__ == "__main__":
    main()
