"""Train from the command line: `python -m baselines.run --alg=ppo2 --env=CartPole-v1`."""

import argparse
import importlib
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from baselines import logger
from baselines._algorithms import find_algorithm
from baselines._arguments import PathLike
from baselines._cli import train as _command
from baselines._cli.parsing import with_modules
from baselines._flag_values import parse_unknown_args
from baselines._tensor.quick_import import claim_process
from baselines._training.env_making import env_type_and_id
from baselines._training.keywords import learn_preset, parse_flag
from baselines.common.cmd_util import make_vec_env
from baselines.common.vec_env import VecEnv

__all__ = [
    "build_env",
    "configure_logger",
    "get_alg_module",
    "get_default_network",
    "get_env_type",
    "get_learn_function",
    "get_learn_function_defaults",
    "main",
    "make_vec_env",
    "parse_cmdline_kwargs",
    "train",
]


def main(args: Sequence[str]) -> Any:
    """Run the command with these arguments, with or without the program's name first, and return the model."""
    has_program_name = args and args[0].endswith(".py") and not args[0].startswith("-")
    return _command.main(with_modules(args[1:] if has_program_name else args))


def train(args: argparse.Namespace, extra_args: dict[str, Any]) -> tuple[Any, VecEnv]:
    """(model, env) for the values of `common_arg_parser` and further keywords of `learn` or `RunOptions`."""
    envs: list[VecEnv] = []
    return _command.train(args, extra_args | _command.settle(args, extra_args.get("load_path"))[0], None, envs), envs[0]


def build_env(args: argparse.Namespace) -> VecEnv:
    """The vector env that the command would train on."""
    return _command.training_env(args)


def get_env_type(args: argparse.Namespace) -> tuple[str, str]:
    """(family, id) for `args.env` and `args.env_type`."""
    return env_type_and_id(args.env, args.env_type)


def get_default_network(env_type: str) -> str:
    return "cnn" if env_type in ("atari", "retro") else "mlp"


def get_alg_module(alg: str, submodule: str | None = None) -> ModuleType:
    module = find_algorithm(alg).module
    return importlib.import_module(f"{module.rpartition('.')[0]}.{submodule}" if submodule else module)


def get_learn_function(alg: str) -> Callable[..., Any]:
    return find_algorithm(alg).learn


def get_learn_function_defaults(alg: str, env_type: str) -> dict[str, Any]:
    return learn_preset(find_algorithm(alg), env_type)


def parse_cmdline_kwargs(args: Sequence[str]) -> dict[str, Any]:
    """Flags as keywords. Literals, schedules and activations are parsed, and other text stays text."""
    return {name: parse_flag(name, text) for name, text in parse_unknown_args(args).items()}


def configure_logger(log_path: PathLike | None, **kwargs: Any) -> None:
    logger.configure(log_path, **kwargs)


if __name__ == "__main__":
    claim_process()
    main(sys.argv[1:])
