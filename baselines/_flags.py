"""The flags that every algorithm shares, and turning a flag's text into a value."""

import argparse
import ast
import collections.abc
import json
import os
import typing
from collections.abc import Callable, Sequence
from typing import Annotated, Any

from baselines._algorithms import ALGORITHMS
from baselines._arguments import Count, Natural, Seed, alternatives, conform
from baselines._errors import UsageError
from baselines._formulas import Formula, calculate

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_SWITCH_WORDS = {"yes": True, "on": True, "no": False, "off": False}


class DefaultEnv(str):
    """The default of --env, which gives way to the env of a loaded model."""


class DefaultAlgorithm(str):
    """Likewise for --alg."""


class DefaultSteps(int):
    """The default of --num_timesteps, which gives way to any other limit."""


class DefaultScale(float):
    """The default of --reward_scale, which gives way to that of a loaded model."""


def guess_value(text: str) -> Any:
    """A literal or a schedule. Any other text stays as it is."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if text.lstrip().startswith("lambda "):
        return Formula(text)
    for parse in (ast.literal_eval, json.loads):
        try:
            value = parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        if isinstance(value, int | float | str | list | tuple | dict):
            return value
    return text


def parse_value(flag: str, text: str, annotation: Any) -> Any:
    """The value that `text` means for an option of this type."""
    kinds = {
        typing.get_args(kind)[0] if typing.get_origin(kind) is Annotated else typing.get_origin(kind) or kind
        for kind in alternatives(annotation)
    }
    is_formula = collections.abc.Callable in kinds and text.lstrip().startswith("lambda ")
    is_list = collections.abc.Sequence in kinds and text.startswith("[") and isinstance(guess_value(text), list)
    if kinds & {str, os.PathLike} and not (is_formula or is_list):
        return None if type(None) in kinds and text == "None" else text
    value = guess_value(text)
    if isinstance(value, str) and kinds & {bool, typing.Literal}:
        value = _SWITCH_WORDS.get(text.lower(), value)
    if isinstance(value, str) and kinds & {int, float}:
        number = calculate(text)
        value = text if number is None else number
    if isinstance(value, int) and collections.abc.Sequence in kinds:
        value = [value]
    return conform(flag, value, annotation)


def typed(annotation: Any) -> Callable[[str], Any]:
    """`parse_value` as an argparse type."""

    def parse(text: str) -> Any:
        try:
            return parse_value("the value", text, annotation)
        except UsageError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parse


def _json_object(text: str) -> dict[str, Any]:
    value = guess_value(text)
    if not isinstance(value, dict):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a JSON object. Quote it for the shell, as in --env_kwargs='{{\"g\": 9.81}}'."
        )
    return value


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
        help=f"The algorithm: {', '.join(ALGORITHMS)}. Default: that of --load_path, or else ppo2.",
    )
    add(
        "--env",
        default=DefaultEnv("Reacher-v2"),
        help="A Gymnasium id, or module:Env-v0 to import the module that registers it. Default: the env of "
        "--load_path, or else Reacher.",
    )
    add("--env_type", help="The family whose presets and wrappers apply, such as mujoco. Default: detected.")
    add("--env_kwargs", type=_json_object, metavar="JSON", help="Keywords for gymnasium.make.")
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
    add("--log_path", metavar="DIR", help="The run's folder. Default: OPENAI_LOGDIR, or else a new folder under runs/.")
    add(
        "--save_path",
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


def parse_unknown_args(args: Sequence[str]) -> dict[str, str]:
    """`--key=value` and `--key value` as a dict of text. A flag with no value gets "true"."""
    values: dict[str, str] = {}
    waiting = None
    for arg in args:
        if arg.startswith("--"):
            key, equals, value = arg[2:].partition("=")
            values[key] = value if equals else "true"
            waiting = None if equals else key
        elif waiting is not None:
            values[waiting], waiting = arg, None
    return values
