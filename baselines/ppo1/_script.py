"""The flags and the log folder of the `run_*` scripts."""

import argparse
import contextlib
import os
from collections.abc import Iterator, Sequence

from baselines import logger
from baselines._arguments import Count, Seed
from baselines._errors import NonFiniteError, UsageError
from baselines._flag_values import typed
from baselines._flags import arg_parser
from baselines._mpi.communicator import Communicator
from baselines._storage.atomic import check_writable_folder
from baselines._training.options import RunOptions


def script_parser(description: str | None, env_id: str | None, num_timesteps: int) -> argparse.ArgumentParser:
    """The arguments are the flags' defaults. With no `env_id` there is no --env."""
    parser = arg_parser()
    parser.description, add = description, parser.add_argument
    if env_id is not None:
        add("--env", default=env_id, help="A Gymnasium id. Default: %(default)s.")
    add("--seed", type=typed(Seed | None), help="Default: one is drawn and logged.")
    add(
        "--num_timesteps",
        "--num-timesteps",
        type=typed(Count),
        default=num_timesteps,
        metavar="N",
        help="Env steps over all ranks. Default: %(default)s.",
    )
    add("--log_path", metavar="DIR", help="The run's folder. Default: OPENAI_LOGDIR, or else a temporary one.")
    add("--resume", action="store_true", help="Goes on from the newest checkpoint in the run's folder, if it has one.")
    return parser


@contextlib.contextmanager
def running(parser: argparse.ArgumentParser, args: Sequence[str] | None) -> Iterator[argparse.Namespace]:
    """Gives the flags and their `options`, while all ranks log to one folder.

    Bad input ends the program with status 2.
    """
    flags = parser.parse_args(args)
    with reporting_errors(parser), contextlib.ExitStack() as cleanup:
        communicator, flags.options = Communicator(), RunOptions(resume=flags.resume)
        if flags.resume and not (flags.log_path or os.getenv("OPENAI_LOGDIR")):
            raise UsageError("--resume needs the run's folder. Give --log_path.")
        if flags.log_path is not None:
            check_writable_folder(flags.log_path, "--log_path")
        if communicator.is_root:
            cleanup.enter_context(logger.scoped_configure(flags.log_path))
        flags.log_path = communicator.broadcast(logger.get_dir() if communicator.is_root else None)
        if not communicator.is_root:
            cleanup.enter_context(logger.scoped_configure(flags.log_path, []))
        yield flags


@contextlib.contextmanager
def reporting_errors(parser: argparse.ArgumentParser) -> Iterator[None]:
    try:
        yield
    except (UsageError, NonFiniteError) as error:
        parser.exit(2 if isinstance(error, UsageError) else 1, f"error: {error}\n")
