"""What the scripts share: their flags, their policy, and the names and scores of their models."""

import argparse
import dataclasses
import os
import re
from collections.abc import Callable
from typing import Any

from baselines._arguments import Count, PathLike, Seed
from baselines._errors import UsageError
from baselines._flag_values import typed
from baselines._flags import arg_parser
from baselines._training.options import RunOptions
from baselines.common.misc_util import boolean_flag
from baselines.gail.mlp_policy import MlpPolicy

EVALUATION_EPISODES, LONGEST_EPISODE = 10, 1024
_TASK = (
    re.compile(
        r"(?P<method>BC)\.(?P<env>.+)\.traj_limitation_(?P<limit>-?\d+)\.seed_(?P<seed>\d+)",
    ),
    re.compile(
        r"(?P<method>(trpo|ppo)_gail(\.with_pretrained)?)\.transition_limitation_(?P<limit>-?\d+)\.(?P<env>.+)"
        r"\.(?P<settings>g_step_.+)\.seed_(?P<seed>\d+)"
    ),
)


def policy_parser(description: str | None) -> argparse.ArgumentParser:
    parser = arg_parser()
    parser.description, add = description, parser.add_argument
    add("--seed", type=typed(Seed), default=0, help="Default: 0.")
    add("--checkpoint_dir", default="checkpoint", metavar="DIR", help="Holds the models. Default: %(default)s.")
    add("--policy_hidden_size", type=typed(Count), default=100, metavar="N", help="Units in a layer. Default: 100.")
    boolean_flag(parser, "stochastic_policy", help="Whether an evaluation samples its actions.")
    return parser


def training_parser(description: str | None, cloning_steps: int) -> argparse.ArgumentParser:
    parser = policy_parser(description)
    add = parser.add_argument
    add("--env_id", default="Hopper-v2", help="A Gymnasium id. Default: Hopper.")
    add("--expert_path", default=default_expert_path("Hopper"), help="The demonstrations. Default: %(default)s.")
    add("--log_dir", default="log", metavar="DIR", help="Holds each task's run folder. Default: %(default)s.")
    add("--traj_limitation", type=typed(int), default=-1, metavar="N", help="Episodes to learn from. Default: all.")
    add("--BC_max_iter", type=typed(Count), default=cloning_steps, metavar="N", help="Gradient steps of cloning.")
    boolean_flag(parser, "save_sample", help="Whether an evaluation saves its episodes, as <task>.<env id>.npz.")
    boolean_flag(parser, "resume", help="Goes on from the task's newest checkpoint, if it has one.")
    return parser


def policy_function(hidden_size: int) -> Callable[..., MlpPolicy]:
    def make_policy(name: str, ob_space: Any, ac_space: Any, reuse: bool = False) -> MlpPolicy:
        return MlpPolicy(name, reuse, ob_space, ac_space, hidden_size, 2)

    return make_policy


def with_log_dir(options: RunOptions | None, log_dir: PathLike | None) -> RunOptions:
    options = options or RunOptions()
    if log_dir is not None and options.log_path is not None:
        raise UsageError("The run's folder is given both as log_dir and in options. Leave one out.")
    return options if log_dir is None else dataclasses.replace(options, log_path=log_dir)


def default_expert_path(env_name: str) -> str:
    return os.path.join("data", f"deterministic.trpo.{env_name}.0.00.npz")


def short_name(env_id: str) -> str:
    """Hopper for Hopper-v5, as it stands in a task's name."""
    return re.sub(r"-v\d+$", "", env_id.rpartition(":")[2]).replace("/", "_")


def cloning_task(flags: argparse.Namespace) -> str:
    return f"BC.{short_name(flags.env_id)}.traj_limitation_{flags.traj_limitation}.seed_{flags.seed}"


def gail_task(flags: argparse.Namespace) -> str:
    return (
        f"{flags.algo}_gail.{'with_pretrained.' * flags.pretrained}transition_limitation_{flags.traj_limitation}."
        f"{short_name(flags.env_id)}.g_step_{flags.g_step}.d_step_{flags.d_step}."
        f"policy_entcoeff_{flags.policy_entcoeff}.adversary_entcoeff_{flags.adversary_entcoeff}.seed_{flags.seed}"
    )


def parts_of_task(name: str) -> dict[str, str] | None:
    """method, env, limit, seed and for GAIL settings. None for any other name."""
    return next((match.groupdict() for pattern in _TASK if (match := pattern.fullmatch(name))), None)
