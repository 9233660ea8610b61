"""`baselines tune`: search for hyperparameters, and check the best on fresh seeds."""

import sys
from collections.abc import Sequence

from baselines._cli.exits import exiting_on_bad_input
from baselines._cli.parsing import Parser, with_modules
from baselines._mpi.launcher import launcher_rank
from baselines._sweep.processes import one_thread


def main(args: Sequence[str]) -> None:
    with exiting_on_bad_input(), one_thread():
        # Only now: NumPy starts its threads when it is imported, and a process with threads can't fork its jobs.
        from baselines._cli.sweep_settings import given_flags
        from baselines._cli.tuning import study
        from baselines._sweep.runner import JobsFailedError

        try:
            study(given_flags(_parser(), with_modules(args)))
        except JobsFailedError as error:
            if launcher_rank() == 0:
                print(f"error: {error}", file=sys.stderr)
            raise SystemExit(1) from None


def _parser() -> Parser:
    parser = Parser(
        prog="baselines tune",
        usage="%(prog)s --alg=ALG --env=ENV --num_timesteps=N --log_path=DIR [--trials=N] [options]",
        description="Search for hyperparameters, check the best on fresh seeds, and write best.yaml. Each flag of "
        "baselines train fixes that option. Run the same command again to go on where it stopped.",
    )
    add = parser.add_argument
    add("--log_path", metavar="DIR", help="The study's folder.")
    add("--config", metavar="FILE", help="A YAML file with any of these settings. Flags override it.")
    add("--trials", metavar="N", help="Runs in the search, of which the first is the starting point. Default: 50.")
    add(
        "--search",
        metavar="JSON",
        help="Changes the algorithm's space: a list of choices, a range, or null for each option, as in "
        '\'{"lr": {"low": 1e-5, "high": 1e-2, "log": true}, "nsteps": [64, 256], "gamma": null}\'.',
    )
    add("--start", metavar="JSON", help="Values of searched options for the starting point. Default: the preset's.")
    add("--finalists", metavar="N", help="How many of the best trials are checked. Default: 3.")
    add("--seeds", metavar="N", help="Fresh seeds for each finalist and for the starting point. Default: 5.")
    add("--seed", metavar="N", help="Seeds the search and its trials. Default: 0.")
    add("--sampler", metavar="NAME", help="tpe or random. Default: tpe.")
    add("--pruner", metavar="NAME", help="Ends poor trials early: median, halving or none. Default: median.")
    add("--eval_interval", metavar="N", help="Steps between evaluations. Default: a tenth of --num_timesteps.")
    add("--jobs", metavar="N", help="Trials at a time, each with one thread. Default: one for each core or rank.")
    return parser
