"""`baselines pretrain`: train an image encoder, or with --method=distaug an image model, on stored data."""

import argparse
import contextlib
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from baselines._algorithms import FOR_IMAGES, Algorithm, find_algorithm
from baselines._arguments import Count, Natural, Seed
from baselines._cli import options, resuming
from baselines._cli.exits import exiting_on_bad_input
from baselines._cli.folder import as_argument, logging_to_run_folder, print_next_steps
from baselines._cli.parsing import Parser, with_modules, with_underscores
from baselines._config import flag_text, read_config
from baselines._envs.ids import resolve_id
from baselines._errors import UsageError
from baselines._flag_values import parse_unknown_args, typed
from baselines._flags import add_wrapper_flag, json_object
from baselines._mpi.communicator import Communicator
from baselines._mpi.launcher import launcher_rank
from baselines._storage.metadata_file import read_metadata
from baselines._storage.model_file import model_file_in
from baselines._storage.run_folder import METADATA_FILE, has_checkpoint
from baselines._stored_settings import StoredRun, stored_run
from baselines._training import keywords
from baselines._training.env_making import recipe_for
from baselines._training.options import Command, CommandOptions
from baselines._training.start_model import read_start_model

_RUN_FLAGS = ("resume", "checkpoint_interval", "keep_checkpoints", "log_format", "progress")
_AS_THEY_ARE = ("seed", "network", "save_path", "config", "env", "env_kwargs", "wrappers", "frame_stack")


def main(args: Sequence[str]) -> Any:
    with exiting_on_bad_input():
        return _main(with_modules(args))


def _main(args: Sequence[str]) -> Any:
    parser = _parser()
    flags, others = parser.split(args)
    texts, given = (parse_unknown_args(with_underscores(words)) for words in (others, args))
    folder = resuming.resume_folder(texts, flags.log_path)
    stored = _stored_run(folder, given) if folder else None
    algorithm, network = _algorithm_and_network(flags, texts, stored)
    if flags.help:
        _print_help(parser, algorithm, network)
        raise SystemExit(0)
    if flags.env is not None:
        resolve_id(flags.env)  # its module may register the network
    chosen = _stored_keywords(stored, algorithm, network) if stored else {}
    chosen |= options.parse_flags(texts, algorithm.name, [network] if network else [], parser.flag_names)
    named = {name: getattr(flags, name) for name in _AS_THEY_ARE} | {"total_timesteps": flags.num_timesteps}
    named |= {} if algorithm.name == "distaug" else {"method": flags.method}
    chosen |= {name: value for name, value in named.items() if value is not None}
    if stored and stored.env:
        chosen["env"] = recipe_for(named, stored.env, algorithm)
    drawn = Communicator().broadcast(secrets.randbelow(2**31))
    if flags.config is None:
        chosen.setdefault("seed", drawn)
    if folder and stored and launcher_rank() == 0:
        print(resuming.notice(folder, stored, given))
    to_repeat = [f"--{name}={given[name]}" for name in ("save_path", "env", "env_kwargs") if name in given]
    to_repeat += [f"--wrapper={flag_text(wrapper)}" for wrapper in flags.wrappers or ()]
    command = Command(
        resuming.command_record(stored, given, algorithm), to_repeat, flags.save_path, ("baselines", "pretrain")
    )
    trains, has_formats = chosen.get("total_timesteps") != 0, chosen.get("log_format") is not None
    with contextlib.ExitStack() as stack:
        if trains:
            label = chosen.get("method", "images")
            folder = stack.enter_context(logging_to_run_folder(flags.log_path, algorithm.name, label, has_formats))
        model = algorithm.learn(**chosen, options=CommandOptions(log_path=folder, command=command))
    if trains and folder and launcher_rank() == 0:
        _print_next_steps(algorithm, folder)
    return model


def _stored_run(folder: Path, given: dict[str, str]) -> StoredRun | None:
    """None where the command stands alone. A run that was begun in Python will do too."""
    metadata = read_metadata(folder)
    if "config" in given or ("data" in given and not (metadata and has_checkpoint(folder))):
        return None
    if not metadata:
        raise UsageError(f"{folder} holds no run to go on with. Check --log_path, or give the whole command.")
    if metadata.get("algorithm") not in FOR_IMAGES:
        raise UsageError(f"{folder} holds a run of {metadata.get('algorithm')}. Resume it with baselines train.")
    filled = {"num_envs": 1, "command": metadata.get("command") or []}
    return stored_run(metadata | filled, str(folder / METADATA_FILE))


def _algorithm_and_network(
    flags: argparse.Namespace, texts: dict[str, str], stored: StoredRun | None
) -> tuple[Algorithm, str | None]:
    """The flags come first, then the config, the resumed run and the model of --load_path."""
    name, network = None if flags.method is None else "distaug" if flags.method == "distaug" else "pretrain", None
    if flags.config is not None:
        written = read_config(flags.config, as_text=True)
        if written.get("alg") not in (None, *FOR_IMAGES):
            raise UsageError(f"{flags.config} is a config of {written['alg']}. Use baselines train --config.")
        if written.get("method") == "distaug":
            raise UsageError(f"In {flags.config}, write alg: distaug in place of method: distaug.")
        name, network = name or written.get("alg"), written.get("network")
    if stored:
        name, network = name or stored.algorithm["algorithm"], network or stored.network
    elif isinstance(start := texts.get("load_path", "None") != "None" and read_start_model(texts["load_path"]), dict):
        name = name or (start["algorithm"] if start["algorithm"] in FOR_IMAGES else None)
        network = network or (start["network"]["policy"] or {}).get("name")
    algorithm = find_algorithm(name or "pretrain")
    return algorithm, flags.network or network or keywords.learn_preset(algorithm, "other").get("network")


def _stored_keywords(stored: StoredRun, algorithm: Algorithm, network: str | None) -> dict[str, Any]:
    if algorithm.name != stored.algorithm["algorithm"]:
        raise UsageError(f"The run is one of {stored.algorithm['algorithm']}. Leave out --method to resume it.")
    values = keywords.keywords_from_file(keywords.revived(stored.values), algorithm, network)
    unused = keywords.RUN_OPTIONS.keys() - _RUN_FLAGS
    own: dict[str, Any] = {"seed": stored.seed, "total_timesteps": stored.total_timesteps}
    own |= {"network": stored.network} if "network" in algorithm.options else {}
    return {name: value for name, value in values.items() if name not in unused} | own


def _print_next_steps(algorithm: Algorithm, folder: Path) -> None:
    commands = [["plot", as_argument(folder), "-o", "curve.png"]]
    if algorithm.name == "pretrain":
        commands.append(["train", "--alg=ppo2", "--env=ENV", f"--encoder_path={as_argument(folder)}"])
    print(f"Model: {model_file_in(folder)}")
    print_next_steps(folder, commands)


def _parser() -> Parser:
    parser = Parser(
        prog="baselines pretrain",
        usage="%(prog)s --method=METHOD --data=FILE [options]",
        description="Train an image encoder on stored data. Put --method=distaug before --help for its options.",
        add_help=False,
    )
    add = parser.add_argument
    add("-h", "--help", action="store_true", help="Shows this help.")
    add("--method", help="atc (default), similarity, cpc, stdim, vae, inverse, pixel_control or distaug.")
    add("--num_timesteps", type=typed(Natural), metavar="N", help="Gradient steps. Default: 20000 for an encoder.")
    add("--network", help="A registered network with convolutions, such as cnn or impala_cnn. Default: pixel_cnn.")
    add("--seed", type=typed(Seed | None), help="Default: one is drawn and logged.")
    add("--log_path", metavar="DIR", help="The run's folder. Default: OPENAI_LOGDIR, or else a new folder under runs/.")
    add("--save_path", metavar="FILE", help="Saves the final model here, as well as in the run's folder.")
    add("--config", metavar="FILE", help="A YAML file of settings, which the flags override.")
    add("--env", help="The data's env, which only gives the spaces. Default: they are worked out from the data.")
    add("--env_kwargs", type=json_object, metavar="JSON", help="Keywords for that env.")
    add_wrapper_flag(parser, "Wraps that env, as it was wrapped for the recording.")
    add("--frame_stack", type=typed(Count | None), metavar="N", help="The frames in that env's observations.")
    return parser


def _print_help(parser: Parser, algorithm: Algorithm, network: str | None) -> None:
    own = {name: x for name, x in keywords.algorithm_flags(algorithm).items() if name not in ("method", "load_replay")}
    sections = [
        parser.format_help().rstrip(),
        options.describe_flags(f"options of {algorithm.name}, with their defaults", own),
        options.describe_flags("options of the run", {name: keywords.run_flags()[name] for name in _RUN_FLAGS}),
    ]
    if network:
        sections.append(options.describe_flags(f"options of the network {network}", keywords.network_flags(network)))
    print("\n\n".join(sections))
