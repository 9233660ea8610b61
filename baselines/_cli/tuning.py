"""The course of a study: settle the space, run the trials, check the best on fresh seeds, and write best.yaml."""

import functools
import shlex
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, cast

from baselines._cli import sweep_settings
from baselines._cli.sweep_workers import Pool, train_job, with_pool
from baselines._cli.tune_checks import settle_search
from baselines._config import read_config, write_config
from baselines._errors import NonFiniteError, UsageError, import_extra
from baselines._flag_values import guess_value
from baselines._storage.atomic import check_writable_folder, remove_scraps
from baselines._storage.locks import check_no_live_run, holding_folder
from baselines._sweep import records
from baselines._sweep.display import Display
from baselines._sweep.runner import JobsFailedError, Runner
from baselines._training.signals import pass_on
from baselines._tune.plan import START, Plan, read_plan
from baselines._tune.trials import DIVERGED, ScoringRunner, TrialRunner, drop_checkpoints, score_of
from baselines._tune.verdict import Tuning, Verdict

if TYPE_CHECKING:
    from baselines._tune.journal import Journal

BEST_FILE = "best.yaml"


def study(given: dict[str, str], prepare: Callable[[], object] = tuple) -> Tuning:
    """`given` has the text of each flag. Each process that makes an env first calls `prepare`."""
    import_extra("optuna", "tune", "Tuning")
    root, file = sweep_settings.folder_in(given, "study"), sweep_settings.file_settings(given, ("search", "start"))
    sections = file.sections
    for key in given.keys() & sections.keys():
        if not isinstance(value := guess_value(given[key]), dict):
            raise UsageError(f"--{key}={given[key]} is not a JSON object. Quote it for the shell, or use a config.")
        sections[key] |= {str(name): entry for name, entry in value.items()}
    jobs = given.get("jobs", file.texts.pop("jobs", None))
    flags = {name: text for name, text in given.items() if name not in ("config", "log_path", "jobs", *sections)}
    if "env_kwargs" in flags:
        flags["env_kwargs"] = sweep_settings.with_env_kwargs(file.texts, flags["env_kwargs"])
    plan = read_plan(flags, file.texts, file.defaults, sections["search"], sections["start"])
    check_writable_folder(root, "--log_path")
    return with_pool(functools.partial(_lead, root, plan), [plan.flags["alg"]], jobs, root, prepare)


def _lead(root: Path, plan: Plan, pool: Pool) -> Tuning:
    from baselines._tune.journal import Journal, check_same_study, quiet_optuna

    check_no_live_run(root)
    search = pool.workers.call(settle_search, plan, pool.at_once)
    check_same_study(root, plan.description(search.space))
    root.mkdir(parents=True, exist_ok=True)
    with holding_folder(root), quiet_optuna(), pool.requests.listening():
        remove_scraps(root)
        journal = Journal(root, plan, search.space, search.start)
        if len(journal) > plan.trials:
            raise UsageError(f"The study in {root} has {len(journal)} trials already. Give at least that as --trials.")
        print("Searching", *(f"  {name}: {dimension}" for name, dimension in search.space.items()), sep="\n")
        _search(root, plan, journal, pool)
        scores = None if pool.should_stop() else _check(root, plan, journal, pool)
        if scores:
            return _conclude(root, plan, journal, Verdict(scores), scores)
    print("The study was stopped. The same command goes on with the rest.", flush=True)
    pass_on(pool.requests.received or 0)
    raise KeyboardInterrupt  # the program's own handler has returned, and there is no result to give


def _search(root: Path, plan: Plan, journal: "Journal", pool: Pool) -> None:
    done = len(journal.finished())
    left = f"{done:,} finished, {plan.trials - done:,} to run, {pool.at_once} at a time"
    print(f"{plan.trials:,} trials in {root}: {left}.", flush=True)
    with Display(root, plan.trials, done) as display:
        runner = TrialRunner(root, pool.workers, _train, display, plan, journal)
        runner.run(runner.jobs(), pool.at_once, pool.should_stop)
    journal.write_table()
    if runner.failures and not journal.ranking() and not pool.should_stop():
        raise JobsFailedError(_failures(root, runner, "No trial has a score."))
    if runner.failures:
        print(_failures(root, runner, "Warning: some trials are left out."), file=sys.stderr)


def _check(root: Path, plan: Plan, journal: "Journal", pool: Pool) -> dict[int, list[float]] | None:
    """The scores of the start and of the finalists on the fresh seeds, unless a signal comes first."""
    if not journal.ranking():
        raise JobsFailedError(f"Every trial diverged, as {root / 'trials'} shows. Search lower learning rates.")
    chosen = {START: plan.start}
    for number in journal.ranking():
        if len(chosen) <= plan.finalists and (flags := journal.flags_of(number)) not in chosen.values():
            chosen[number] = flags
    jobs = {number: [plan.check_job(number, x, seed) for seed in plan.fresh_seeds] for number, x in chosen.items()}
    in_turn = [job for of_seed in zip(*jobs.values(), strict=True) for job in of_seed]
    left = []
    for job in in_turn:
        if score_of(root, job) is None:
            records.check_can_go_on(root, job)
            left.append(job)
        else:
            drop_checkpoints(root, job)
    print(f"Checking the start and the best {len(chosen) - 1} on fresh seeds: {len(left):,} to run.", flush=True)
    with Display(root, len(in_turn), len(in_turn) - len(left)) as display:
        runner = ScoringRunner(root, pool.workers, _train, display)
        runner.run(left, pool.at_once, pool.should_stop)
    if pool.should_stop():
        return None
    if runner.failures:
        raise JobsFailedError(_failures(root, runner, "The check on fresh seeds is incomplete."))
    return {number: [cast(float, score_of(root, job)) for job in of_trial] for number, of_trial in jobs.items()}


def _conclude(
    root: Path, plan: Plan, journal: "Journal", verdict: Verdict, scores: Mapping[int, list[float]]
) -> Tuning:
    words = verdict.words("the preset" if plan.starts_from_preset else "the starting point")
    flags, path = plan.flags | journal.flags_of(verdict.best), root / BEST_FILE
    write_config(path, {name: sweep_settings.as_setting(name, text) for name, text in flags.items()}, words)
    command = ["baselines", "train", f"--config={path}", *sweep_settings.flags_to_repeat(flags)]
    print(f"\n{verdict.table(journal.ranking())}\n\n{words}\nNext:  {shlex.join(command)}", flush=True)
    p_value = verdict.p_values.get(verdict.best, 1.0)
    return Tuning(path, read_config(path), verdict.best, verdict.beats_start, p_value, dict(scores))


def _failures(root: Path, runner: Runner, consequence: str) -> str:
    lines = [f"{name} failed: {x}\n  Log: {root / name / records.OUTPUT_FILE}" for name, x in runner.failures.items()]
    return "\n".join([f"{consequence} The same command tries the failed jobs again.", *lines])


def _train(arguments: list[str]) -> None:
    try:
        train_job(arguments)
    except SystemExit as request:
        if isinstance(request.__context__, NonFiniteError):
            raise SystemExit(DIVERGED) from None
        raise
