"""Train PPO1 on single frames of an Atari game."""

import contextlib
from collections.abc import Sequence

from baselines import logger
from baselines._mpi.launcher import launcher_rank
from baselines._training.options import RunOptions
from baselines.common.cmd_util import make_env
from baselines.ppo1 import defaults
from baselines.ppo1._model import Model
from baselines.ppo1._script import running, script_parser
from baselines.ppo1.ppo1 import learn

__all__ = ["main", "train"]


def train(env_id: str, num_timesteps: int, seed: int | None, options: RunOptions | None = None) -> Model:
    """Takes a tenth more steps than `num_timesteps`, so the schedule is still above 0 at that step."""
    with contextlib.closing(make_env(env_id, "atari", launcher_rank(), logger_dir=logger.get_dir())) as env:
        steps = int(1.1 * num_timesteps)
        return learn(env=env, network="cnn", total_timesteps=steps, seed=seed, options=options, **defaults.atari())


def main(args: Sequence[str] | None = None) -> None:
    with running(script_parser(__doc__, "PongNoFrameskip-v4", 10**6), args) as flags:
        train(flags.env, flags.num_timesteps, flags.seed, flags.options)


if __name__ == "__main__":
    main()
