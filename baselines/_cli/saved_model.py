"""What the commands that use a saved model share."""

import argparse
import os
from typing import Any

from baselines._algorithms import FOR_IMAGES, find_algorithm
from baselines._arguments import Count, Seed
from baselines._cli.parsing import Parser
from baselines._envs.ids import typed_id
from baselines._errors import UsageError
from baselines._flag_values import typed
from baselines._flags import add_wrapper_flag, json_object
from baselines._legacy.joblib_file import is_joblib_file
from baselines._loading import load
from baselines._training.evaluation import MAX_EPISODE_STEPS
from baselines.common.cmd_util import _current_id


def model_parser(command: str, description: str) -> Parser:
    parser = Parser(prog=f"baselines {command}", description=description)
    add_model_argument(parser)
    parser.add_argument("--env", help="An id, or module:Env-v0. Default: the env that the model file names.")
    parser.add_argument("--env_kwargs", type=json_object, metavar="JSON", help="Keywords in place of the stored ones.")
    add_wrapper_flag(parser, "Repeats a wrapper of your own. Give all of the model's, in their order.")
    parser.add_argument(
        "--agents", type=json_object, metavar="JSON", help='For a team, other players, as in {"player_2": "random"}.'
    )
    parser.add_argument("--seed", type=typed(Seed | None), help="Seeds the env and the sampling. Default: none.")
    parser.add_argument("--stochastic", action="store_true", help="Samples actions instead of taking the likeliest.")
    add_activation_flag(parser)
    return parser


def add_model_argument(parser: Parser) -> None:
    parser.add_argument("model", metavar="MODEL", help="A model file, or the folder of a run or a checkpoint.")
    parser.add_argument("--alg", metavar="MODULE:NAME", help="Imports the module of an algorithm that isn't built in.")


def add_episode_flags(parser: Parser) -> None:
    parser.add_argument("--episodes", type=typed(Count), default=10, metavar="N", help="Default: 10.")
    parser.add_argument(
        "--max_episode_steps",
        type=typed(Count),
        default=MAX_EPISODE_STEPS,
        metavar="N",
        help="Ends an episode that lasts this long. Default: %(default)s.",
    )


def add_activation_flag(parser: Parser) -> None:
    parser.add_argument("--activation", help="For an mlp of OpenAI Baselines, whose files lack it. Default: tanh.")


def open_model(flags: argparse.Namespace) -> Any:
    """Also puts a current id in `flags.env`, so that a retired one gets its notice once."""
    if flags.alg is not None:
        find_algorithm(flags.alg)
    if flags.env is not None:
        flags.env = _current_id(typed_id(flags.env))  # its module may register the model's network too
    is_old = is_joblib_file(os.path.expanduser(flags.model))
    keywords = {"activation": flags.activation} if flags.activation else {}
    keywords |= {name: vars(flags).get(name) for name in ("env_kwargs", "wrappers", "agents")}
    model = load(flags.model, env=flags.env if is_old else None, **keywords)
    if (name := getattr(model, "algorithm", None)) in FOR_IMAGES:
        advice = "Train one that starts from it with --encoder_path." if name == "pretrain" else "Use baselines.load."
        raise UsageError(f"{flags.model} comes from baselines pretrain, and has no policy to run. {advice}")
    return model
