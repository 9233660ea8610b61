"""Train from the command line: `python -m baselines.run --alg=ppo2 --env=CartPole-v1`."""

import argparse
import contextlib
import dataclasses
import os
import secrets
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from baselines import logger
from baselines._algorithms import OFFLINE, algorithm_module
from baselines._arguments import PathLike, options_of
from baselines._cli import options, play, resuming
from baselines._cli.exits import exiting_on_bad_input
from baselines._cli.folder import run_folder
from baselines._cli.parsing import Parser, with_underscores
from baselines._cli.plan import Plan, env_preset, env_type_and_id, learn_preset, make_plan
from baselines._envs.spaces import cnn_options_for, is_image, leaves
from baselines._errors import UsageError
from baselines._flags import DefaultScale, DefaultSteps, add_common_flags, parse_unknown_args
from baselines._legacy.old_model import OldModel, open_old_model
from baselines._mpi.launcher import launcher_rank, launcher_size
from baselines._mpi.team import Team
from baselines._storage.atomic import check_writable_file
from baselines._storage.model_file import read_model
from baselines._storage.run_folder import MODEL_FILE, has_checkpoint
from baselines._storage.state_file import State
from baselines._training.limits import LIMIT_OPTIONS
from baselines._training.options import CommandOptions
from baselines.common.cmd_util import make_vec_env
from baselines.common.vec_env import VecEnv, VecFrameStack, VecNormalize
from baselines.common.vec_env.vec_video_recorder import VecVideoRecorder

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
    arguments = list(args[1:] if args and args[0].endswith(".py") else args)
    with exiting_on_bad_input():
        parser = _parser()
        flags, others = parser.split(arguments)
        if flags.help:
            _print_help(parser, flags, any(arg.partition("=")[0] == "--alg" for arg in arguments))
            raise SystemExit(0)
        given, texts = parse_unknown_args(with_underscores(arguments)), parse_unknown_args(others)
        resumed_model = None
        if "resume" in texts and options.parse_flag("resume", texts["resume"], options.run_flags()["resume"]):
            folder = resuming.resume_folder(flags.log_path)
            arguments = [*resuming.stored_flags(folder, given), *arguments]
            flags, others = parser.split(arguments)
            given, texts = parse_unknown_args(with_underscores(arguments)), parse_unknown_args(others)
            resumed_model = resuming.checkpoint_model(folder) if "load_path" in texts else None
        load_path = None if texts.get("load_path") == "None" else texts.get("load_path")
        plan = make_plan(flags, resumed_model or _read_if_given(load_path))
        networks = [plan.network] if plan.network else {"mlp", "cnn", plan.preset_network or "mlp"}
        extra_args = options.parse_flags(texts, plan.alg, networks, parser.flag_names)
        if flags.num_env is None and extra_args.get("rollout_batch_size"):  # her's name for it
            plan = dataclasses.replace(plan, num_env=extra_args["rollout_batch_size"])
        has_limit = any(extra_args.get(name) for name in LIMIT_OPTIONS)
        if has_limit and isinstance(flags.num_timesteps, DefaultSteps):
            flags.num_timesteps = 0
        trains = has_limit or flags.num_timesteps > 0
        if flags.save_video_interval and not trains and "resume" not in texts:
            raise UsageError("--save_video_interval films training, and there is none. Use baselines play --video.")
        if plan.alg in OFFLINE and (flags.save_video_interval or (flags.num_env or 1) > 1):
            raise UsageError(f"{plan.alg} never steps its env. Leave out --num_env and --save_video_interval.")
        if plan.alg in ("bc", "gail") and not isinstance(flags.reward_scale, DefaultScale):
            raise UsageError(f"{plan.alg} learns from no reward of the env. Leave out --reward_scale.")
        if flags.play:
            play.check_can_show(plan.env.env_type)

        with contextlib.ExitStack() as cleanup:
            if trains:
                flags.log_path = cleanup.enter_context(run_folder(flags.log_path, plan.alg, plan.env.env_id))
                cleanup.enter_context(logger.scoped_configure(flags.log_path, [] if launcher_rank() else None))
            else:  # nothing will be logged, so no folder is made or disturbed
                extra_args |= {"log_path": folder} if extra_args.get("resume") else {}
                cleanup.enter_context(logger._using(logger.Logger(None, [logger.HumanOutputFormat(None)])))
            if flags.save_path is not None and not _saves_by_itself(
                plan
            ):  # only now, because it may name the folder that was just made
                check_writable_file(flags.save_path, "--save_path")
            model, env = _train(plan, flags, extra_args, given)
            env.close()
        if launcher_rank() == 0:
            _finish(model, plan, flags, trains)
    return model


def train(args: argparse.Namespace, extra_args: dict[str, Any]) -> tuple[Any, VecEnv]:
    """(model, env) for the values of `common_arg_parser` and further keywords of `learn` or `RunOptions`."""
    return _train(make_plan(args, _read_if_given(extra_args.get("load_path"))), args, extra_args, None)


def build_env(args: argparse.Namespace) -> VecEnv:
    """The vector env that the command would train on."""
    return _build_env(make_plan(args, None), args, args.seed)


def get_env_type(args: argparse.Namespace) -> tuple[str, str]:
    """(family, id) for `args.env` and `args.env_type`."""
    return env_type_and_id(args.env, args.env_type)


def get_default_network(env_type: str) -> str:
    return "cnn" if env_type in ("atari", "retro") else "mlp"


def get_alg_module(alg: str, submodule: str | None = None) -> ModuleType:
    return algorithm_module(alg, submodule or alg)


def get_learn_function(alg: str) -> Callable[..., Any]:
    return get_alg_module(alg).learn


def get_learn_function_defaults(alg: str, env_type: str) -> dict[str, Any]:
    return learn_preset(alg, env_type)


def parse_cmdline_kwargs(args: Sequence[str]) -> dict[str, Any]:
    """Flags as keywords. Literals, schedules and activations are parsed, and other text stays text."""
    return {name: options.parse_flag(name, text) for name, text in parse_unknown_args(args).items()}


def configure_logger(log_path: PathLike | None, **kwargs: Any) -> None:
    logger.configure(log_path, **kwargs)


def _build_env(plan: Plan, args: argparse.Namespace, seed: int | None, gamma: float = 0.99) -> VecEnv:
    recipe, video_interval = plan.env, getattr(args, "save_video_interval", 0)
    records = video_interval > 0 and launcher_rank() == 0 and logger.get_dir() is not None
    env = make_vec_env(
        recipe.env_id,
        recipe.env_type,
        plan.num_env,
        seed,
        wrapper_kwargs=recipe.wrapper_kwargs,
        env_kwargs=recipe.env_kwargs | ({"render_mode": "rgb_array"} if records else {}),
        reward_scale=recipe.reward_scale,
        flatten_dict_observations=recipe.flatten_dict_observations,
        gamestate=recipe.gamestate,
    )
    if records:
        stride = plan.num_env * launcher_size()  # the run's steps in one step of this env
        folder = os.path.join(str(logger.get_dir()), "videos")
        env = VecVideoRecorder(
            env, folder, lambda step: step * stride % video_interval < stride, args.save_video_length
        )
    if recipe.frame_stack > 1:
        env = VecFrameStack(env, recipe.frame_stack)
    return VecNormalize(env, gamma=gamma) if plan.normalize else env


def _train(
    plan: Plan, args: argparse.Namespace, extra_args: dict[str, Any], given: dict[str, str] | None
) -> tuple[Any, VecEnv]:
    preset = learn_preset(plan.alg, plan.env.env_type)
    if plan.has_old_model:
        of_network = {"value_network", *options.network_flags(str(plan.network))}
        preset = {name: value for name, value in preset.items() if name not in of_network}
    chosen = plan.saved_network_arguments | extra_args
    if _saves_by_itself(plan):
        chosen["save_path"] = getattr(args, "save_path", None)
    keywords = preset | chosen
    run_options = {name: keywords.pop(name) for name in (*options.run_flags(), "log_path") if name in keywords}
    if run_options.keys() & {"eval_interval", "eval_episodes"}:
        run_options.setdefault("eval_env", plan.env.env_id)
    # A seed of our own, because `learn` leaves an env object unseeded when it is given none.
    seed = args.seed
    if seed is None and not (run_options.get("resume") and _has_checkpoint(run_options.get("log_path"))):
        seed = Team().broadcast(secrets.randbelow(2**31))
    resolved = {"num_env": str(plan.num_env)} | ({} if seed is None else {"seed": str(seed)})
    command = None if given is None else resuming.lasting_flags(given | resolved)
    keywords.setdefault("options", CommandOptions(command=command, **run_options))

    env = _build_env(plan, args, seed, keywords.get("gamma", 0.99))
    try:
        images = [leaf.shape for (leaf,) in leaves(env.observation_space) if is_image(leaf)]
        keywords["network"] = plan.network or keywords.get("network", "cnn" if images else "mlp")
        if plan.network is None and keywords["network"] == "cnn":
            keywords = cnn_options_for(images) | keywords
        for name in options.of_another_network(preset, keywords["network"], plan.alg) - chosen.keys():
            del keywords[name]
        model = get_learn_function(plan.alg)(env=env, seed=seed, total_timesteps=int(args.num_timesteps), **keywords)
    except BaseException:
        env.close()
        raise
    return model, env


def _saves_by_itself(plan: Plan) -> bool:
    return "save_path" in options_of(get_learn_function(plan.alg))


def _read_if_given(load_path: str | None) -> State | OldModel | None:
    return None if load_path is None else open_old_model(load_path) or read_model(load_path)


def _has_checkpoint(log_path: Path | None) -> bool:
    folder = log_path or logger.get_dir()
    return folder is not None and has_checkpoint(Path(folder))


def _finish(model: Any, plan: Plan, flags: argparse.Namespace, has_trained: bool) -> None:
    path = os.path.join(flags.log_path, MODEL_FILE) if has_trained else None
    if flags.save_path is not None:
        if not _saves_by_itself(plan):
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
            for family in get_alg_module(flags.alg, "defaults").__all__
        ]
        sections += [
            options.describe_flags(f"options of {flags.alg}, with their defaults", options.algorithm_flags(flags.alg)),
            options.describe_flags(f"options of the network {network}", options.network_flags(network)),
            "\n".join(["presets, which replace those defaults for each family of envs:", *presets]),
        ]
    print("\n\n".join(sections))


if __name__ == "__main__":
    main(sys.argv[1:])
