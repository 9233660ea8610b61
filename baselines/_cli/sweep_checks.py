"""Checking a sweep before any job starts. That runs TensorFlow and the envs' modules, so child processes do it."""

import contextlib
import dataclasses
import functools
import io
import os
import shlex
import sys
import traceback
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from typing import Any

from baselines._algorithms import find_algorithm
from baselines._cli import options, train
from baselines._cli.parsing import Parser
from baselines._errors import UsageError, suggest
from baselines._flags import add_common_flags
from baselines._mpi.launcher import usable_cores
from baselines._stored_settings import is_storable
from baselines._sweep.grid import Grid, jobs_of
from baselines._sweep.jobs import LIMITS, Job, as_arguments
from baselines._sweep.processes import become_child
from baselines._sweep.workers import Children
from baselines._tensor.quick_import import claim_process
from baselines._training.env_making import env_type_and_id
from baselines._training.keywords import algorithm_flags, known_flags, learn_preset, parse_flag
from baselines._training.limits import Limits


@contextlib.contextmanager
def checkers(children: Children, count: int) -> Iterator[Executor]:
    pool = ProcessPoolExecutor(
        min(count, usable_cores()), children.context, _become_checker, (os.getpid(), children.prepare)
    )
    try:
        yield pool
    except BrokenExecutor:
        raise UsageError(
            "A process crashed while it made the envs and models. Try each env with baselines train to find the cause."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _become_checker(sweep_pid: int, prepare: Callable[[], object]) -> None:
    become_child(sweep_pid)
    claim_process()
    prepare()


def list_jobs(grid: Grid, own_flags: Sequence[str], of_file: Collection[str]) -> list[Job]:
    """With current env ids, and each option given to the jobs that can use it. Every value is parsed.

    `of_file` names the options that a config chose.
    """
    tasks = [dataclasses.replace(task, env=env_type_and_id(task.env, None)[1]) for task in grid.tasks]
    parser = Parser(add_help=False)
    add_common_flags(parser)
    for name in grid.options.keys() & parser.flag_names:
        for text in grid.options[name]:
            parser.parse([f"--{name}={text}"])
    for env in grid.options.get("eval_env", ()):
        if env != "None":
            env_type_and_id(env, None)
    for alg in grid.algs:
        options.check_has_policy(alg)
    of_algorithms = {name for alg in grid.algs for name in algorithm_flags(find_algorithm(alg))}
    all_known = {*parser.flag_names, *own_flags}

    @functools.cache
    def options_for(alg: str, env: str, network: str | None) -> set[str]:
        families = [env_type_and_id(env, family)[0] for family in grid.options.get("env_type", [None])]
        presets = {learn_preset(find_algorithm(alg), family).get("network", "mlp") for family in families}
        known, is_open = known_flags(find_algorithm(alg), [network] if network else sorted({"mlp", "cnn", *presets}))
        all_known.update(known)
        for name in grid.options.keys() & known.keys():
            if name in of_file and name != "eval_env" and not is_storable(known[name]):
                raise UsageError(f"A config never chooses a path to write. Remove {name}, and give --{name}.")
            for text in grid.options[name]:
                try:
                    parse_flag(name, text, known[name])
                except UsageError as error:
                    is_axis = name in of_file and text.startswith("[")
                    raise UsageError(str(error) + " A sweep's config lists its axes under grid." * is_axis) from None
        return {*known, *parser.flag_names, *(grid.options.keys() - of_algorithms if is_open else ())}

    jobs = jobs_of(dataclasses.replace(grid, tasks=tasks), options_for)
    for name in grid.options:
        if not any(name in job.flags for job in jobs):
            flag = "--num_timesteps" if name == "total_timesteps" else f"--{name}"
            advice = suggest(flag, [f"--{known}" for known in all_known], "See baselines train --alg=ALG --help.")
            raise UsageError(f"There is no option --{name} for {' or '.join(grid.algs)}. {advice}")
        if lacking := sorted({_method(job) for job in jobs if name not in job.flags}):
            print(f"--{name} is no option of {' or '.join(lacking)}, whose jobs run without it.", file=sys.stderr)
    return jobs


def _method(job: Job) -> str:
    return job.flags["alg"] + (f" with {job.flags['network']}" if "network" in job.flags else "")


def rehearse_all(pool: Executor, jobs: Sequence[Job]) -> None:
    """One seed stands for the others."""
    distinct = {tuple(item for item in job.flags.items() if item[0] != "seed"): job for job in jobs}
    if len(distinct) > 20:
        print(f"Checking {len(distinct):,} combinations.", file=sys.stderr, flush=True)
    for job, fault in zip(distinct.values(), pool.map(fault_of, distinct.values()), strict=True):
        if fault is not None:
            shown = as_arguments({name: text for name, text in job.flags.items() if name != "seed"})
            raise UsageError(f"No job was started, because {shlex.join(shown)} can't run: {fault}")


def fault_of(job: Job) -> str | None:
    try:
        rehearse(job)
    except UsageError as error:
        return str(error)
    return None


def rehearse(job: Job) -> Any:
    """Give the job's command no steps: it then makes its env and returns its model, and touches no file."""
    flags = {name: text for name, text in job.flags.items() if name not in (*LIMITS, "save_video_interval")}
    Limits(*(parse_flag(name, job.flags.get(name, "0")) for name in LIMITS)).check(job.steps or 0)
    said = io.StringIO()
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(said):
            return train.main(as_arguments(flags | {"num_timesteps": "0"}))
    except SystemExit:
        cause = said.getvalue().rpartition("error: ")[2]
    except Exception:
        cause = traceback.format_exc()
    raise UsageError(cause.strip())
