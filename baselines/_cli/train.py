"""`baselines train` and `python -m baselines.run`: read the flags, train, and say what to do next."""

import argparse
import contextlib
import dataclasses
import os
import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from baselines import logger
from baselines._actors.crew import in_roles
from baselines._actors.roles import Roles, stored_settings
from baselines._algorithms import FOR_IMAGES, OFFLINE, Algorithm, find_algorithm, stored_algorithm
from baselines._cli import options, play, resuming
from baselines._cli.exits import exiting_on_bad_input
from baselines._cli.folder import as_argument, chosen_folder, logging_to_run_folder, print_next_steps
from baselines._cli.parsing import Parser, with_underscores
from baselines._config import flag_text, read_config
from baselines._errors import UsageError
from baselines._flag_values import parse_unknown_args, parse_value
from baselines._flags import DefaultAlgorithm, DefaultSteps, add_common_flags, env_keywords
from baselines._legacy.old_model import OldModel
from baselines._mpi.communicator import Communicator
from baselines._mpi.launcher import is_launched, launcher_rank
from baselines._recipe import EnvRecipe
from baselines._storage.atomic import check_writable_file
from baselines._storage.metadata_file import read_metadata, recorded_flags
from baselines._storage.model_file import model_file_in
from baselines._storage.run_folder import MODEL_FILE, has_checkpoint
from baselines._training import keywords
from baselines._training.agreement import check_same_on_all_ranks, check_shared_folder
from baselines._training.configs import load_config
from baselines._training.env_making import recipe_for
from baselines._training.options import Command, CommandOptions, RunOptions
from baselines._training.start_model import check_can_start_from, read_start_model

_AS_THEY_ARE = ("network", "num_env", "normalize", "preset", "save_path", "save_video_interval", "save_video_length")


def main(args: Sequence[str]) -> Any:
    with exiting_on_bad_input():
        if not is_launched():
            return _main(args)
        return in_roles(_roles(_texts(args)), None, lambda: _main(args))


def _roles(texts: dict[str, str]) -> Roles:
    """Before anything imports an algorithm, which an actor with central inference never does."""
    folder = resuming.resume_folder(texts, texts.get("log_path"))
    written = (read_config(texts["config"], as_text=True) if "config" in texts else {}) | texts
    values = stored_settings(folder) if folder and not resuming.stands_alone(folder, written) else {}
    for field in dataclasses.fields(Roles):
        if written.get(field.name) is not None:
            values[field.name] = parse_value(f"--{field.name}", str(written[field.name]), field.type)
    return Roles.of(values)


def _main(args: Sequence[str]) -> Any:
    parser = _parser()
    flags, others = parser.split(args)
    if flags.help:
        options.check_has_policy(flags.alg, "--help")
        _print_help(parser, flags, any(arg.partition("=")[0] == "--alg" for arg in args))
        raise SystemExit(0)
    options.check_has_policy(flags.alg)
    given, config = _given(args, flags), None
    if flags.config is not None:
        named = given | ({} if flags.wrappers is None else {"wrappers": flags.wrappers})
        config = load_config(flags.config, named)
        args = [*args, *(f"--{name}={text}" for name, text in config.texts.items())]
        flags, others = parser.split(args)
        given = _given(args, flags)
        options.check_has_policy(flags.alg)
    texts = _texts(others)
    resume_folder = resuming.resume_folder(texts, flags.log_path)
    _check_ranks_can_start(flags, resume_folder is not None)
    if resume_folder:
        options.check_has_policy(read_metadata(resume_folder).get("algorithm"), f"--resume --log_path={resume_folder}")
    stored = resuming.run_to_go_on_with(resume_folder, given) if resume_folder else None
    if resume_folder and not stored:
        resuming.keep_algorithm(resume_folder, flags)
    load_path = None if texts.get("load_path") == "None" else texts.get("load_path")
    if load_path is not None and resume_folder and has_checkpoint(resume_folder):
        load_path = str(resume_folder)  # the model that the run began with may have changed or gone
    chosen, networks = (resuming.settle(stored, flags, given), set()) if stored else settle(flags, load_path)
    algorithm, recipe = find_algorithm(flags.alg), chosen["env"]
    networks = {flags.network} if flags.network else networks
    chosen |= options.parse_flags(texts, flags.alg, networks, parser.flag_names) | {"config": config}
    has_limit = any(chosen.get(name) for name in algorithm.budgets)
    if has_limit and isinstance(flags.num_timesteps, DefaultSteps):
        flags.num_timesteps = 0
    trains = has_limit or flags.num_timesteps > 0
    if flags.save_video_interval and not trains and not resume_folder:
        raise UsageError("--save_video_interval films training, and there is none. Use baselines play --video.")
    if flags.play:
        play.check_can_show(recipe.env_type)
    if resume_folder and not trains:  # the logger will have no folder in which to find the checkpoint
        chosen["log_path"] = resume_folder
    if resume_folder and stored and launcher_rank() == 0:
        print(resuming.notice(resume_folder, stored, given))
    with _logging(algorithm, recipe, flags, trains, chosen.get("log_format") is not None):
        save_path = flags.save_path
        if save_path is not None and "save_path" in algorithm.options:  # her's is a folder
            save_path = os.path.join(save_path, MODEL_FILE)
        elif save_path is not None:  # only now, because it may name the folder that was just made
            check_writable_file(save_path, "--save_path")
        record = resuming.command_record(stored, given, algorithm)
        command = Command(record, resuming.flags_to_repeat(algorithm, recipe, given), save_path)
        model = train(flags, chosen, command)
    if launcher_rank() == 0:
        path = os.path.expanduser(flags.save_path) if flags.save_path else trains and model_file_in(flags.log_path)
        if path:
            print(f"Model: {path}")
        if trains:
            _print_next_steps(algorithm.name, str(path), str(flags.log_path), command.to_repeat)
        if flags.play:
            play.show(model, seed=flags.seed)
    return model


def settle(flags: argparse.Namespace, load_path: str | None) -> tuple[dict[str, Any], set[str]]:
    """The env's recipe as a keyword, and the networks that the run may use. A loaded model may set `flags.alg`."""
    start = read_start_model(load_path)
    name: Any
    if isinstance(start, OldModel):
        name, network = start.algorithm, start.keywords["network"]
    else:
        name, network = start and start["algorithm"], start and (start["network"]["policy"] or {}).get("name")
    if name in FOR_IMAGES:
        advice = "Give it as --encoder_path." if name == "pretrain" else "Leave out --load_path."
        raise UsageError(f"{load_path} comes from baselines pretrain, and has no policy to start from. {advice}")
    if name not in (None, "policy") and isinstance(flags.alg, DefaultAlgorithm):
        flags.alg = name if isinstance(start, OldModel) else stored_algorithm(start or {}).name
    algorithm, asked = find_algorithm(flags.alg), env_keywords(flags)
    if start is not None:
        check_can_start_from(start, algorithm)
    asked["env"] = asked["env"] if start else str(flags.env)
    asked["reward_scale"] = None if "reward_scale" in algorithm.options else asked["reward_scale"]
    recipe = recipe_for(asked, start, algorithm, getattr(flags, "preset", None) is not False)
    of_preset = keywords.learn_preset(algorithm, recipe.env_type).get("network", "mlp")
    return {"env": recipe}, {network} if network else {"mlp", "cnn", of_preset}


def train(flags: argparse.Namespace, chosen: dict[str, Any], command: Command | None, open_envs: Any = None) -> Any:
    """Call `learn` with the common flags and the other keywords."""
    return find_algorithm(flags.alg).learn(**_keywords(flags, chosen, command, open_envs))


def training_env(flags: argparse.Namespace) -> Any:
    from baselines._training.setup import Setup

    given = _keywords(flags, settle(flags, None)[0], None, []) | {"save_path": None}
    with contextlib.ExitStack() as cleanup:
        return Setup(find_algorithm(flags.alg), given, cleanup).env


def _keywords(
    flags: argparse.Namespace, chosen: dict[str, Any], command: Command | None, open_envs: Any
) -> dict[str, Any]:
    folder = chosen.get("log_path") or logger.get_dir()
    has_stored_seed = chosen.get("resume") and folder and has_checkpoint(Path(folder))
    # Even with --seed, since another rank may have none and wait.
    drawn = None if has_stored_seed else Communicator().broadcast(secrets.randbelow(2**31))
    seed = drawn if flags.seed is None else flags.seed
    values = {name: getattr(flags, name, None) for name in _AS_THEY_ARE} | {"seed": seed, **chosen}
    if (scale := env_keywords(flags)["reward_scale"]) is not None:
        values["reward_scale"] = scale
    if command is not None:
        record = recorded_flags(command.flags) | ({} if seed is None else {"seed": seed})
        command = dataclasses.replace(command, flags=[f"--{name}={value}" for name, value in record.items()])
    of_run = vars(values.pop("options", None) or RunOptions())
    values["options"] = CommandOptions(**of_run, command=command, open_envs=open_envs)
    return values | {"total_timesteps": int(flags.num_timesteps)}


def _texts(args: Sequence[str]) -> dict[str, str]:
    return parse_unknown_args(with_underscores(args))


def _given(args: Sequence[str], flags: argparse.Namespace) -> dict[str, str]:
    """The text of each flag. Several of --wrapper become one list."""
    texts = _texts(args)
    if sum(arg.partition("=")[0] in ("--wrapper", "--wrappers") for arg in args) > 1:
        texts.pop("wrappers", None)
        texts["wrapper"] = flag_text(flags.wrappers)
    return texts


def _check_ranks_can_start(flags: argparse.Namespace, resumes: bool) -> None:
    """What decides whether they all get as far as `learn`, which compares the rest."""
    communicator, log_path = Communicator(), chosen_folder(flags.log_path)
    check_same_on_all_ranks(communicator, {"alg": flags.alg, "num_timesteps": flags.num_timesteps, "resume": resumes})
    if flags.num_timesteps or resumes:
        check_shared_folder(communicator, communicator.broadcast(log_path) or "runs", log_path)


@contextlib.contextmanager
def _logging(
    algorithm: Algorithm, recipe: EnvRecipe, flags: argparse.Namespace, trains: bool, has_formats: bool
) -> Iterator[None]:
    """Puts the run's folder in `flags.log_path`. Without training, no folder is made or disturbed."""
    if trains:
        with logging_to_run_folder(flags.log_path, algorithm.name, recipe.env_id, has_formats) as flags.log_path:
            yield
    else:
        with logger._using(logger.Logger(None, [logger.HumanOutputFormat(None)])):
            yield


def _print_next_steps(alg: str, model_path: str, folder: str, to_repeat: list[str]) -> None:
    env_flags = [flag for flag in to_repeat if flag.startswith(("--alg=", "--env=", "--env_kwargs=", "--wrapper="))]
    commands = [
        ["evaluate", as_argument(model_path), *env_flags],
        ["play", as_argument(model_path), *env_flags],
        ["plot", as_argument(folder), *(["-y", OFFLINE[alg]] if alg in OFFLINE else []), "-o", "curve.png"],
    ]
    print_next_steps(folder, commands)


def _parser() -> Parser:
    parser = Parser(
        prog="python -m baselines.run",
        usage="%(prog)s --alg=ALG --env=ENV [options]",
        description="Train a policy. Put --alg=ALG before --help to see that algorithm's options.",
        add_help=False,
    )
    parser.add_argument("-h", "--help", action="store_true", help="Shows this help.")
    parser.add_argument("--config", metavar="FILE", help="A YAML file of settings, which the flags override.")
    add_common_flags(parser)
    return parser


def _print_help(parser: Parser, flags: argparse.Namespace, for_algorithm: bool) -> None:
    sections = [parser.format_help().rstrip(), options.describe_flags("options of the run", keywords.run_flags())]
    if for_algorithm:
        algorithm, network = find_algorithm(flags.alg), flags.network or "mlp"
        presets = [
            f"  {family}: "
            + options.describe_preset(keywords.env_preset(algorithm, family) | keywords.learn_preset(algorithm, family))
            for family in getattr(algorithm.presets, "__all__", ["other"])
        ]
        sections += [
            options.describe_flags(f"options of {flags.alg}, with their defaults", keywords.algorithm_flags(algorithm)),
            options.describe_flags(f"options of the network {network}", keywords.network_flags(network)),
            "\n".join(["presets, which replace those defaults for each family of envs:", *presets]),
        ]
    print("\n\n".join(sections))
