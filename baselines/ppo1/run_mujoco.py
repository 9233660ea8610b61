"""Train PPO1 on a MuJoCo task."""

import contextlib
from collections.abc import Sequence

from baselines._training.options import RunOptions
from baselines.common.cmd_util import make_mujoco_env
from baselines.ppo1 import defaults
from baselines.ppo1._model import Model
from baselines.ppo1._script import running, script_parser
from baselines.ppo1.ppo1 import learn

__all__ = ["main", "train"]


def train(env_id: str, num_timesteps: int, seed: int | None, options: RunOptions | None = None) -> Model:
    with contextlib.closing(make_mujoco_env(env_id, seed)) as env:
        return learn(env=env, total_timesteps=num_timesteps, seed=seed, options=options, **defaults.mujoco())


def main(args: Sequence[str] | None = None) -> None:
    with running(script_parser(__doc__, "Reacher-v5", 10**6), args) as flags:
        train(flags.env, flags.num_timesteps, flags.seed, flags.options)


if __name__ == "__main__":
    main()
