"""`baselines sweep`: train on a grid of algorithms, envs, options and seeds."""

from collections.abc import Sequence

from baselines._cli.exits import exiting_on_bad_input
from baselines._cli.parsing import Parser, with_modules
from baselines._sweep.processes import one_thread


def main(args: Sequence[str]) -> None:
    with exiting_on_bad_input(), one_thread():
        # Only now: NumPy starts its threads when it is imported, and a process with threads can't fork its jobs.
        from baselines._cli.sweep_settings import given_flags
        from baselines._cli.sweeping import sweep
        from baselines.bench.benchmarks import list_benchmarks

        parser = _parser(list_benchmarks())
        sweep(given_flags(parser, with_modules(args), has_axes=True), parser.flag_names)


def _parser(suites: Sequence[str]) -> Parser:
    parser = Parser(
        prog="baselines sweep",
        usage="%(prog)s --alg=ALG,ALG (--env=ENV,ENV | --suite=NAME) --log_path=DIR [--OPTION=VALUE,VALUE] [options]",
        description="Train on every combination of the values. Each flag of baselines train takes a comma list here, "
        "and goes to the algorithms and networks that have it. Run the same command again to go on where it stopped.",
        epilog="Commas inside brackets or quotes separate nothing: --noise_type='\"ou_0.2,normal_0.1\",none' has two "
        "values. baselines train --alg=ALG --help lists an algorithm's options.",
    )
    add = parser.add_argument
    add("--log_path", metavar="DIR", help="The sweep's folder. Each job gets one of its own in it.")
    add("--config", metavar="FILE", help="A YAML file of settings, with the axes under grid. Flags override it.")
    add("--suite", metavar="NAME", help=f"Envs with their steps and seeds, instead of --env: {', '.join(suites)}.")
    add(
        "--seeds",
        metavar="N",
        help="How many seeds, from 0 or from --seed. Default: those that --seed lists, the suite's, or else 1.",
    )
    add("--jobs", metavar="N", help="Jobs at a time, each with one thread. Default: one for each core or rank.")
    add(
        "--dry_run",
        nargs="?",
        metavar="BOOL",
        help="Checks the jobs and prints them as shell commands, one a line. Writes no file.",
    )
    return parser
