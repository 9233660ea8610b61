"""`baselines train` and `python -m baselines.run`: read the flags, train, and say what to do next."""

import argparse
import contextlib
import dataclasses
import os
import re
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
from baselines._mpi.communicator import Communicator
from baselines._mpi.launcher import launcher_rank
from baselines._storage.atomic import check_writable_file
from baselines._storage.model_file import model_file_in
from baselines._storage.run_folder import MODEL_FILE, has_checkpoint
from baselines._stored_settings import StoredRun
from baselines._training.agreement import check_same_on_all_ranks, check_shared_folder
from baselines._training.limits import LIMIT_OPTIONS
from baselines._training.options import Command


def main(args: Sequence[str]) -> Any:
    with exiting_on_bad_input():
        parser = _parser()
        flags, others = parser.split(args)
        if flags.help:
            _print_help(parser, flags, any(arg.partition("=")[0] == "--alg" for arg in args))
            raise SystemExit(0)
        given, texts = _texts(args), _texts(others)
        resume_folder = resuming.resume_folder(flags.log_path) if _asks_to_resume(texts) else None
        _check_ranks_can_start(flags, resume_folder is not None)
        stored = resuming.run_to_go_on_with(resume_folder, given) if resume_folder else None
        if stored:
            plan, extra_args = resuming.settle(stored, flags, given)
        else:
            plan, extra_args = _plan_afresh(flags, texts, resume_folder), {}
        networks = [plan.network] if plan.network else {"mlp", "cnn", plan.preset_network or "mlp"}
        extra_args |= options.parse_flags(texts, plan.alg, networks, parser.flag_names)
        if flags.num_env is None and extra_args.get("rollout_batch_size"):  # her's name for it
            plan = dataclasses.replace(plan, num_env=extra_args["rollout_batch_size"])
        has_limit = any(extra_args.get(name) for name in LIMIT_OPTIONS)
        if has_limit and isinstance(flags.num_timesteps, DefaultSteps):
            flags.num_timesteps = 0
        trains = has_limit or flags.num_timesteps > 0
        if flags.save_video_interval and not trains and not resume_folder:
            raise UsageError("--save_video_interval films training, and there is none. Use baselines play --video.")
        _check_flags_apply(plan, flags)
        if resume_folder and not trains:  # the logger will have no folder in which to find the checkpoint
            extra_args["log_path"] = resume_folder

        if resume_folder and stored and launcher_rank() == 0:
            print(resuming.notice(resume_folder, stored, given))

        with _logging(plan, flags, trains):
            # Only now, because it may name the folder that was just made.
            if flags.save_path is not None and not saves_by_itself(plan.alg):
                check_writable_file(flags.save_path, "--save_path")
            command = _command(plan, flags, stored, given)
            model, env = train_model(plan, flags, extra_args, command)
            with contextlib.closing(env):
                path = _save(model, plan, flags, trains) if launcher_rank() == 0 else None
        if launcher_rank() == 0:
            if path is not None:
                print(f"Model: {path}")
            if trains:
                _print_next_steps(plan, str(path), str(flags.log_path), command.to_repeat)
            if flags.play:
                play.show(model, seed=flags.seed)
    return model


def _texts(args: Sequence[str]) -> dict[str, str]:
    return parse_unknown_args(with_underscores(args))


def _asks_to_resume(texts: dict[str, str]) -> bool:
    return options.parse_flag("resume", texts.get("resume", "false"), options.run_flags()["resume"])


def _check_ranks_can_start(flags: argparse.Namespace, resumes: bool) -> None:
    """What decides whether they all get as far as `learn`, which compares the rest."""
    communicator, log_path = Communicator(), flags.log_path or os.getenv("OPENAI_LOGDIR")
    check_same_on_all_ranks(communicator, {"alg": flags.alg, "num_timesteps": flags.num_timesteps, "resume": resumes})
    if flags.num_timesteps or resumes:
        check_shared_folder(communicator, communicator.broadcast(log_path) or "runs", log_path)


def _plan_afresh(flags: argparse.Namespace, texts: dict[str, str], resume_folder: Path | None) -> Plan:
    load_path = None if texts.get("load_path") == "None" else texts.get("load_path")
    if load_path is not None and resume_folder and has_checkpoint(resume_folder):
        load_path = str(resume_folder)  # the model that the run began with may have changed or gone
    return make_plan(flags, read_start_model(load_path))


def _command(plan: Plan, flags: argparse.Namespace, stored: StoredRun | None, given: dict[str, str]) -> Command:
    save_path = flags.save_path
    if save_path is not None and saves_by_itself(plan.alg):
        save_path = os.path.join(save_path, MODEL_FILE)
    video = {"interval": flags.save_video_interval, "length": flags.save_video_length}
    return Command(
        flags=resuming.command_record(stored, given),
        to_repeat=resuming.flags_to_repeat(plan, given),
        save_path=save_path,
        video=video if flags.save_video_interval else None,
    )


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


def _save(model: Any, plan: Plan, flags: argparse.Namespace, has_trained: bool) -> str | None:
    """The place of the model, which `learn` has saved in the run's folder."""
    in_folder = str(model_file_in(flags.log_path)) if has_trained else None
    if flags.save_path is None:
        return in_folder
    if not saves_by_itself(plan.alg):
        try:
            model.save(flags.save_path)
        except OSError as error:
            if in_folder:
                error.add_note(f"The model is saved in {in_folder}")
            raise
    return os.path.expanduser(flags.save_path)


def _print_next_steps(plan: Plan, model_path: str, folder: str, to_repeat: list[str]) -> None:
    # A path that starts with a dash would be taken for a flag.
    model_word, folder_word = (re.sub("^-", "./-", path) for path in (model_path, folder))
    env_flags = [flag for flag in to_repeat if flag.startswith(("--env=", "--env_kwargs="))]
    commands = [
        ["evaluate", model_word, *env_flags],
        ["play", model_word, *env_flags],
        ["plot", folder_word, *(["-y", OFFLINE[plan.alg]] if plan.alg in OFFLINE else []), "-o", "curve.png"],
    ]
    lines = "\n       ".join(shlex.join(["baselines", *command]) for command in commands)
    print(f"Logs:  {folder}\nNext:  {lines}", flush=True)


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
