"""`baselines train` and `python -m baselines.run`: read the flags, train, and say what to do next."""

import argparse
import contextlib
import dataclasses
import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from baselines import logger
from baselines._algorithms import OFFLINE, algorithm_module
from baselines._cli import options, play, resuming
from baselines._cli.exits import exiting_on_bad_input
from baselines._cli.folder import run_folder
from baselines._cli.parsing import Parser, with_underscores
from baselines._cli.plan import Plan, env_preset, learn_preset, make_plan, read_start_model
from baselines._cli.training import saves_by_itself, train_model
from baselines._errors import UsageError
from baselines._flag_values import parse_unknown_args
from baselines._flags import DefaultScale, DefaultSteps, add_common_flags
from baselines._mpi.launcher import launcher_rank
from baselines._storage.atomic import check_writable_file
from baselines._storage.run_folder import MODEL_FILE
from baselines._training.limits import LIMIT_OPTIONS


def main(args: Sequence[str]) -> Any:
    with exiting_on_bad_input():
        parser = _parser()
        flags, others = parser.split(args)
        if flags.help:
            _print_help(parser, flags, any(arg.partition("=")[0] == "--alg" for arg in args))
            raise SystemExit(0)
        resume_folder = resuming.resume_folder(flags.log_path) if _asks_to_resume(others) else None
        if resume_folder:
            args = [*resuming.stored_flags(resume_folder, _texts(args)), *args]
            flags, others = parser.split(args)
        plan, extra_args = _settle(flags, _texts(others), parser.flag_names, resume_folder)
        has_limit = any(extra_args.get(name) for name in LIMIT_OPTIONS)
        if has_limit and isinstance(flags.num_timesteps, DefaultSteps):
            flags.num_timesteps = 0
        trains = has_limit or flags.num_timesteps > 0
        if flags.save_video_interval and not trains and not resume_folder:
            raise UsageError("--save_video_interval films training, and there is none. Use baselines play --video.")
        _check_flags_apply(plan, flags)
        if resume_folder and not trains:  # the logger will have no folder in which to find the checkpoint
            extra_args["log_path"] = resume_folder

        with _logging(plan, flags, trains):
            # Only now, because it may name the folder that was just made.
            if flags.save_path is not None and not saves_by_itself(plan.alg):
                check_writable_file(flags.save_path, "--save_path")
            model, env = train_model(plan, flags, extra_args, _texts(args))
            env.close()
        if launcher_rank() == 0:
            _finish(model, plan, flags, trains)
    return model


def _texts(args: Sequence[str]) -> dict[str, str]:
    return parse_unknown_args(with_underscores(args))


def _asks_to_resume(args: Sequence[str]) -> bool:
    return options.parse_flag("resume", _texts(args).get("resume", "false"), options.run_flags()["resume"])


def _settle(
    flags: argparse.Namespace, texts: dict[str, str], common_names: Sequence[str], resume_folder: Path | None
) -> tuple[Plan, dict[str, Any]]:
    """The plan, and the values of `texts`, which are the flags of the run, the algorithm and the network."""
    start = resuming.checkpoint_model(resume_folder) if resume_folder and "load_path" in texts else None
    load_path = None if texts.get("load_path") == "None" else texts.get("load_path")
    plan = make_plan(flags, start or read_start_model(load_path))
    networks = [plan.network] if plan.network else {"mlp", "cnn", plan.preset_network or "mlp"}
    extra_args = options.parse_flags(texts, plan.alg, networks, common_names)
    if flags.num_env is None and extra_args.get("rollout_batch_size"):  # her's name for it
        plan = dataclasses.replace(plan, num_env=extra_args["rollout_batch_size"])
    return plan, extra_args


def _check_flags_apply(plan: Plan, flags: argparse.Namespace) -> None:
    if plan.alg in OFFLINE and (flags.save_video_interval or (flags.num_env or 1) > 1):
        raise UsageError(f"{plan.alg} never steps its env. Leave out --num_env and --save_video_interval.")
    if plan.alg in ("bc", "gail") and not isinstance(flags.reward_scale, DefaultScale):
        raise UsageError(f"{plan.alg} learns from no reward of the env. Leave out --reward_scale.")
    if flags.play:
        play.check_can_show(plan.env.env_type)


@contextlib.contextmanager
def _logging(plan: Plan, flags: argparse.Namespace, trains: bool) -> Iterator[None]:
    """Puts the run's folder in `flags.log_path`. Without training, no folder is made or disturbed."""
    if trains:
        with run_folder(flags.log_path, plan.alg, plan.env.env_id) as folder:
            flags.log_path = folder
            with logger.scoped_configure(folder, [] if launcher_rank() else None):
                yield
    else:
        with logger._using(logger.Logger(None, [logger.HumanOutputFormat(None)])):
            yield


def _finish(model: Any, plan: Plan, flags: argparse.Namespace, has_trained: bool) -> None:
    path = os.path.join(flags.log_path, MODEL_FILE) if has_trained else None
    if flags.save_path is not None:
        if not saves_by_itself(plan.alg):
            model.save(flags.save_path)
        path = os.path.expanduser(flags.save_path)
    if path is not None:
        print(f"Model: {path}")
    if has_trained:
        env_flag = [f"--env={plan.env.env_id}"] if ":" in plan.env.env_id else []
        commands = [
            ["evaluate", path, *env_flag],
            ["play", path, *env_flag],
            ["plot", flags.log_path, *(["-y", OFFLINE[plan.alg]] if plan.alg in OFFLINE else []), "-o", "curve.png"],
        ]
        lines = "\n       ".join(shlex.join(["baselines", *map(str, command)]) for command in commands)
        print(f"Logs:  {flags.log_path}\nNext:  {lines}", flush=True)
    if flags.play:
        play.show(model, seed=flags.seed)


def _parser() -> Parser:
    parser = Parser(
        prog="python -m baselines.run",
        usage="%(prog)s --alg=ALG --env=ENV [options]",
        description="Train a policy. Put --alg=ALG before --help to see that algorithm's options.",
        add_help=False,
    )
    parser.add_argument("-h", "--help", action="store_true", help="Shows this help.")
    add_common_flags(parser)
    return parser


def _print_help(parser: Parser, flags: argparse.Namespace, for_algorithm: bool) -> None:
    sections = [parser.format_help().rstrip(), options.describe_flags("options of the run", options.run_flags())]
    if for_algorithm:
        network = flags.network or "mlp"
        presets = [
            f"  {family}: {options.describe_preset(env_preset(flags.alg, family) | learn_preset(flags.alg, family))}"
            for family in algorithm_module(flags.alg, "defaults").__all__
        ]
        sections += [
            options.describe_flags(f"options of {flags.alg}, with their defaults", options.algorithm_flags(flags.alg)),
            options.describe_flags(f"options of the network {network}", options.network_flags(network)),
            "\n".join(["presets, which replace those defaults for each family of envs:", *presets]),
        ]
    print("\n\n".join(sections))
