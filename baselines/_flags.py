"""The flags that every algorithm shares."""

import argparse
from typing import Any

from baselines._algorithms import ALGORITHMS
from baselines._arguments import Count, Natural, Seed
from baselines._flag_values import guess_value, typed


class DefaultEnv(str):
    """The default of --env, which gives way to the env of a loaded model."""


class DefaultAlgorithm(str):
    """Likewise for --alg."""


class DefaultSteps(int):
    """The default of --num_timesteps, which gives way to any other limit."""


class DefaultScale(float):
    """The default of --reward_scale, which gives way to that of a loaded model."""


def json_object(text: str) -> dict[str, Any]:
    value = guess_value(text)
    if not isinstance(value, dict):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a JSON object. Quote it for the shell, as in --env_kwargs='{{\"g\": 9.81}}'."
        )
    return value


def add_wrapper_flag(parser: argparse.ArgumentParser, meaning: str) -> None:
    """It can be repeated, or take a list. None stands for no wrappers."""

    def listed(text: str) -> list[Any]:
        value = guess_value(text)
        return value if isinstance(value, list) else [] if value is None else [value]

    names = "--wrapper", "--wrappers"
    parser.add_argument(*names, dest="wrappers", action="extend", type=listed, metavar="MODULE:NAME", help=meaning)


def arg_parser() -> argparse.ArgumentParser:
    """An empty parser."""
    return argparse.ArgumentParser(allow_abbrev=False)


def common_arg_parser() -> argparse.ArgumentParser:
    """A parser with the flags of `python -m baselines.run` that don't depend on the algorithm."""
    return add_common_flags(arg_parser())


def add_common_flags(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    add = parser.add_argument
    add(
        "--alg",
        default=DefaultAlgorithm("ppo2"),
        help=f"The algorithm: {', '.join(ALGORITHMS)}, or module:name to import the module that registers one. "
        "Default: that of --load_path, or else ppo2.",
    )
    add(
        "--env",
        default=DefaultEnv("Reacher-v2"),
        help="A Gymnasium id, module:Env-v0 to import the module that registers it, or the module of a PettingZoo env. "
        "Default: the env of --load_path, or else Reacher.",
    )
    add("--env_type", help="The family whose presets and wrappers apply, such as mujoco. Default: detected.")
    add("--env_kwargs", type=json_object, metavar="JSON", help="Keywords for gymnasium.make.")
    add_wrapper_flag(
        parser,
        "Wraps each env. Repeat it for several, from the inside out. A bare name is one of gymnasium.wrappers, and "
        "keywords go as in 'TimeLimit(max_episode_steps=50)'.",
    )
    add(
        "--frame_stack",
        type=typed(Count | None),
        metavar="N",
        help="The number of recent observations that the policy sees. Default: 4 for games, or else 1.",
    )
    add(
        "--num_timesteps",
        type=typed(Natural),
        default=DefaultSteps(10**6),
        metavar="N",
        help="Env steps over all envs and ranks. Default: 1e6.",
    )
    add("--seed", type=typed(Seed | None), help="Default: one is drawn and logged.")
    add("--network", help="mlp, cnn or another registered name. Default: cnn for images, or else mlp.")
    add("--num_env", type=typed(Count | None), metavar="N", help="Envs on each rank. Default: from the preset.")
    add(
        "--normalize",
        type=typed(bool),
        nargs="?",
        const=True,
        metavar="BOOL",
        help="Normalise observations and rewards by running statistics. Default: from the preset.",
    )
    add("--preset", type=typed(bool), metavar="BOOL", help="With false, the algorithm's own defaults apply.")
    add(
        "--reward_scale",
        type=typed(float),
        default=DefaultScale(1),
        metavar="X",
        help="Multiplies the rewards for learning.",
    )
    add("--gamestate", help="The saved state from which a Retro game starts. Default: the game's own.")
    add(
        "--save_video_interval",
        type=typed(Natural),
        default=0,
        metavar="N",
        help="Steps between videos of training, which go to videos/ in the run's folder. Default: 0, for none.",
    )
    add("--save_video_length", type=typed(Count), default=200, metavar="N", help="Frames in a video. Default: 200.")
    add(
        "--log_path",
        type=typed(str | None),
        metavar="DIR",
        help="The run's folder. Default: OPENAI_LOGDIR, or else a new folder under runs/.",
    )
    add(
        "--save_path",
        type=typed(str | None),
        metavar="FILE",
        help="Saves the final model here, as well as in the run's folder. For her it is a folder.",
    )
    add(
        "--play",
        type=typed(bool),
        nargs="?",
        const=True,
        default=False,
        metavar="BOOL",
        help="Shows the policy after training, until Ctrl-C.",
    )
    return parser


def env_keywords(flags: argparse.Namespace) -> dict[str, Any]:
    """Those of the common flags that say which env to make, with None for each that is left at its default."""
    names = ("env", "env_type", "env_kwargs", "wrappers", "frame_stack", "reward_scale", "gamestate")
    values = {name: getattr(flags, name, None) for name in names}
    return {name: None if isinstance(value, DefaultEnv | DefaultScale) else value for name, value in values.items()}
