"""The course of a sweep: list the jobs, check them, run those that are left, and sum up."""

import argparse
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from baselines._algorithms import ALGORITHMS
from baselines._arguments import Count
from baselines._cli import sweep_checks, train
from baselines._errors import UsageError
from baselines._flag_values import parse_unknown_args, parse_value
from baselines._mpi.launcher import is_launched, usable_cores
from baselines._storage.atomic import check_writable_folder, remove_scraps
from baselines._storage.locks import check_no_live_run, holding_folder
from baselines._sweep import records
from baselines._sweep.grid import DEFAULT_EVALUATIONS, Grid, read_grid
from baselines._sweep.jobs import Job
from baselines._sweep.processes import process_context
from baselines._tensor.quick_import import claim_process
from baselines._training.signals import StopRequests


def sweep(flags: argparse.Namespace, training_flags: Sequence[str], own_flags: Sequence[str]) -> None:
    if is_launched():
        raise UsageError("A sweep starts its own processes. Run it without mpiexec, or launch the lines of --dry_run.")
    if not flags.log_path:
        raise UsageError("--log_path is empty. Name the sweep's folder.")
    grid = read_grid(parse_unknown_args(training_flags), flags.suite, flags.seeds)
    at_once = usable_cores() if flags.jobs is None else parse_value("--jobs", flags.jobs, Count)
    is_dry = parse_value("--dry_run", flags.dry_run, bool)
    root = Path(flags.log_path).expanduser().absolute()
    if is_dry and any("\n" in text for text in (str(root), *training_flags)):
        raise UsageError("--dry_run prints one job a line, and a flag holds a line break. Write it on one line.")
    if not is_dry:
        if jobs := records.jobs_if_all_finished(root, grid):
            print(f"Nothing is left to do: {len(jobs):,} of {_jobs(len(jobs))} finished.\n{_next_step(root)}")
            return
        check_writable_folder(root, "--log_path")

    # Checking its name has already imported an algorithm that isn't ours.
    context = process_context(f"baselines.{alg}.{alg}" for alg in grid.algs if alg in ALGORITHMS)
    with sweep_checks.checkers(context, min(at_once, len(grid.algs) * len(grid.tasks))) as checkers:
        jobs = checkers.submit(sweep_checks.list_jobs, grid, own_flags).result()
        if not is_dry:
            check_no_live_run(root)
        left = [job for job in jobs if not records.is_finished(root, job)]
        for job in left:
            records.check_can_go_on(root, job)
        sweep_checks.rehearse_all(checkers, [job for job in left if not records.saved_steps(root, job)])
    _tell_of_evaluation(grid)
    _tell_of_earlier_work(root, jobs, left)
    if is_dry:
        print("\n".join(job.command(root) for job in jobs))
        return

    root.mkdir(parents=True, exist_ok=True)
    with holding_folder(root):
        remove_scraps(root)
        records.write_jobs(root, grid, jobs)
        _run(root, context, len(jobs), left, at_once)


def _tell_of_evaluation(grid: Grid) -> None:
    if algs := grid.evaluated_by_default:
        print(
            f"The jobs of {' and '.join(algs)} play no episodes in training, so each is evaluated about "
            f"{DEFAULT_EVALUATIONS} times for its score. --eval_interval changes that; --eval_env=None stops it.",
            file=sys.stderr,
        )


def _tell_of_earlier_work(root: Path, jobs: Sequence[Job], left: Sequence[Job]) -> None:
    if others := records.other_runs(root, jobs):
        print(
            f"The folder has other runs too ({len(others):,}, such as {others[0]}). They stay as they are, and a "
            "report will include them.",
            file=sys.stderr,
        )
    if extended := sum(records.is_extended(root, job) for job in left):
        print(
            f"{_jobs(extended)} will go on to a new end. Schedules follow it from here, so results can differ from "
            "those of runs that had this end from the start.",
            file=sys.stderr,
        )


def _run(root: Path, context: Any, total: int, left: Sequence[Job], at_once: int) -> None:
    from baselines._sweep.display import Display  # slow to import, and a finished sweep has nothing to show
    from baselines._sweep.runner import Runner

    earlier, requests = total - len(left), StopRequests()
    print(f"{_jobs(total)} in {root}: {earlier:,} finished, {len(left):,} to run, {at_once} at a time.", flush=True)
    with requests.listening(), Display(root, total, earlier) as display:
        runner = Runner(root, context, _train, display)
        runner.run(left, at_once, should_stop=lambda: requests.received is not None)

    finished, failures = earlier + runner.finished, runner.failures
    for name, cause in failures.items():
        print(f"error: {name} failed: {cause}\n  Log: {root / name / records.OUTPUT_FILE}", file=sys.stderr)
    summary = f"{finished:,} of {_jobs(total)} finished" + (f", and {len(failures):,} failed." if failures else ".")
    if finished < total:
        summary += " The same command goes on with the rest" + (", failed jobs included." if failures else ".")
    print(summary + (f"\n{_next_step(root)}" if finished else ""), flush=True)
    if requests.received is not None:
        raise SystemExit(128 + requests.received)
    if failures:
        raise SystemExit(1)


def _train(arguments: list[str]) -> None:
    claim_process()  # a job that is no fork has yet to import TensorFlow
    train.main(arguments)


def _next_step(root: Path) -> str:
    return f"Next:  {shlex.join(['baselines', 'report', str(root), '-o', 'report.html'])}"


def _jobs(count: int) -> str:
    return f"{count:,} job{'s' * (count != 1)}"
