"""The course of a sweep: list the jobs, check them, run those that are left, and sum up."""

import functools
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from baselines._cli import sweep_checks, sweep_settings
from baselines._cli.sweep_workers import Pool, train_job, with_pool
from baselines._errors import UsageError
from baselines._flag_values import parse_value
from baselines._storage.atomic import check_writable_folder, remove_scraps
from baselines._storage.locks import check_no_live_run, holding_folder
from baselines._sweep import records
from baselines._sweep.grid import DEFAULT_EVALUATIONS, Grid, read_grid
from baselines._sweep.jobs import Job
from baselines._sweep.runner import Runner
from baselines._sweep.workers import Children


def sweep(given: dict[str, str], own_flags: Sequence[str]) -> None:
    """`given` has the text of each flag."""
    root = sweep_settings.folder_in(given, "sweep")
    own, texts, of_file = sweep_settings.sweep_flags(given, own_flags)
    is_dry = parse_value("--dry_run", own.get("dry_run", "false"), bool)
    if is_dry and any("\n" in text for values in (given.values(), *texts.values()) for text in values):
        raise UsageError("--dry_run prints one job a line, and a flag holds a line break. Write it on one line.")

    def lead(pool: Pool) -> None:
        grid = read_grid(texts, own.get("suite"), own.get("seeds"))
        _lead(root, grid, functools.partial(sweep_checks.list_jobs, grid, own_flags, of_file), is_dry, pool)

    with_pool(lead, texts.get("alg", ["ppo2"]), own.get("jobs"), None if is_dry else root)


def _lead(root: Path, grid: Grid, listing: Callable[[], list[Job]], is_dry: bool, pool: Pool) -> None:
    if not is_dry:
        if jobs := records.jobs_if_all_finished(root, grid):
            print(f"Nothing is left to do: {len(jobs):,} of {_jobs(len(jobs))} finished.\n{_next_step(root)}")
            return
        check_writable_folder(root, "--log_path")
    jobs, left = pool.workers.call(_checked_jobs, root, grid, listing, is_dry, pool.at_once)
    _tell_of_evaluation(grid)
    _tell_of_earlier_work(root, jobs, left)
    if is_dry:
        print("\n".join(job.command(root) for job in jobs))
        return

    root.mkdir(parents=True, exist_ok=True)
    with holding_folder(root):
        remove_scraps(root)
        records.write_jobs(root, grid, jobs)
        _run(root, pool, len(jobs), left)


def _checked_jobs(
    children: Children, root: Path, grid: Grid, listing: Callable[[], list[Job]], is_dry: bool, at_once: int
) -> tuple[list[Job], list[Job]]:
    """All jobs, and those that are left."""
    with sweep_checks.checkers(children, min(at_once, len(grid.algs) * len(grid.tasks))) as checkers:
        jobs = checkers.submit(listing).result()
        if not is_dry:
            check_no_live_run(root)
        left = [job for job in jobs if not records.is_finished(root, job)]
        for job in left:
            records.check_can_go_on(root, job)
        sweep_checks.rehearse_all(checkers, [job for job in left if not records.saved_steps(root, job)])
    return jobs, left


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


def _run(root: Path, pool: Pool, total: int, left: Sequence[Job]) -> None:
    from baselines._sweep.display import Display  # slow to import, and a finished sweep has nothing to show

    earlier, requests, at_once = total - len(left), pool.requests, pool.at_once
    print(f"{_jobs(total)} in {root}: {earlier:,} finished, {len(left):,} to run, {at_once} at a time.", flush=True)
    with requests.listening(), Display(root, total, earlier) as display:
        runner = Runner(root, pool.workers, train_job, display)
        runner.run(left, at_once, pool.should_stop)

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


def _next_step(root: Path) -> str:
    return f"Next:  {shlex.join(['baselines', 'report', str(root), '-o', 'report.html'])}"


def _jobs(count: int) -> str:
    return f"{count:,} job{'s' * (count != 1)}"
