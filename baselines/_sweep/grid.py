"""From a sweep's flags to its jobs."""

import itertools
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from baselines._algorithms import ALGORITHMS, OFFLINE, check_algorithm, find_algorithm
from baselines._arguments import Count, Natural, Seed
from baselines._errors import UsageError
from baselines._flag_values import parse_value
from baselines._limits import JOBS
from baselines._sweep.jobs import BOOKKEEPING, BUDGETS, EVALUATION, LIMITS, Job, budget_in
from baselines._sweep.values import folder_name, split_values
from baselines.bench.benchmarks import get_benchmark

DEFAULT_EVALUATIONS = 20
_DEFAULT_STEPS = 10**6
_REFUSED = {
    "resume": "the same command always goes on where it stopped",
    "play": "baselines play shows a job's model afterwards",
    "save_path": "all jobs would write to that one place, and each job's folder has its model",
    "checkpoint_path": "all jobs would write to that one place, and each job's folder has its checkpoints",
}


@dataclass(frozen=True)
class Task:
    env: str
    seeds: list[int]
    steps: int | None
    """Unless a flag ends the run. None for a suite's task that goes by the clock."""


@dataclass(frozen=True)
class Grid:
    algs: list[str]
    tasks: list[Task]
    options: dict[str, list[str]]

    @property
    def evaluated_by_default(self) -> list[str]:
        """The algorithms that would otherwise play no episode, and so leave a report nothing to score."""
        return [] if self.options.keys() & EVALUATION else [alg for alg in self.algs if _is_offline(alg)]


def _is_offline(alg: str) -> bool:
    return alg in OFFLINE if alg in ALGORITHMS else find_algorithm(alg).is_offline  # ours needn't be imported for it


def check_no_refused_flag(names: Collection[str]) -> None:
    for name in _REFUSED.keys() & names:
        raise UsageError(f"Leave out --{name}: {_REFUSED[name]}.")


def read_grid(texts: Mapping[str, str | list[str]], suites: str | None, seed_count: str | None) -> Grid:
    """`texts` has the flags of the training command, each as a comma list or as its values.

    What needs a model or an env is checked later.
    """
    check_no_refused_flag(texts)
    options = {name: split_values(name, text) if isinstance(text, str) else text for name, text in texts.items()}
    if "load_path" in options and "alg" not in options:
        raise UsageError("A sweep names its folders by algorithm. Give --alg together with --load_path.")
    algs, envs = options.pop("alg", ["ppo2"]), options.pop("env", None)
    for alg in algs:
        check_algorithm(alg)
    for text in options.get("num_timesteps", ()):
        parse_value("--num_timesteps", text, Natural)
    listed = [parse_value("--seed", text, Seed) for text in options.pop("seed", ())]
    if seed_count is not None and "," in seed_count:
        raise UsageError(f"--seeds is how many seeds there are. To list them, write --seed={seed_count}.")
    count = None if seed_count is None else parse_value("--seeds", seed_count, Count)
    _check_job_count((count or len(listed)) * len(algs) * len(envs or [suites]))

    if envs is not None and suites is None:
        return Grid(algs, [Task(env, _seeds(listed, count, 1), _DEFAULT_STEPS) for env in envs], options)
    if envs is None and suites is not None:
        tasks = [
            Task(task["env_id"], _seeds(listed, count, task.get("trials", 1)), task.get("num_timesteps"))
            for suite in split_values("suite", suites)
            for task in get_benchmark(suite)["tasks"]
        ]
        return Grid(algs, tasks, options)
    raise UsageError("A sweep takes its envs from one place. Give either --env=ID,ID or --suite=NAME.")


def _check_job_count(count: int) -> None:
    JOBS.check(count, f"The sweep has at least {count:,} jobs", "Use fewer seeds or values, or several sweeps.")


def _seeds(listed: list[int], count: int | None, trials: int) -> list[int]:
    if count is None:
        return listed or list(range(trials))
    if len(listed) > 1:
        raise UsageError("--seeds counts on from one seed, and --seed lists several. Leave out one of the flags.")
    first = listed[0] if listed else 0
    return list(range(first, parse_value("The last seed", str(first + count - 1), Seed) + 1))


def jobs_of(grid: Grid, options_for: Callable[[str, str, str | None], Collection[str]]) -> list[Job]:
    """All first seeds come first, so that a sweep that is cut short covers the whole grid.

    `options_for` gives the names of the options that apply to an algorithm, env and network.
    """
    networks: list[str | None] = [*grid.options.get("network", ())] or [None]
    blocks = []
    for task, alg, network in itertools.product(grid.tasks, grid.algs, networks):
        taken = options_for(alg, task.env, network)
        lists = {name: values for name, values in grid.options.items() if name in taken}
        blocks.append((task, alg, lists | ({"network": [network]} if network else {})))
    _check_job_count(sum(len(task.seeds) * math.prod(map(len, lists.values())) for task, _, lists in blocks))

    # The name has every setting, swept or not, so that it stays the same when the grid grows.
    named = {name for name, values in grid.options.items() if len(values) > 1 or name not in (*BUDGETS, *BOOKKEEPING)}
    rounds: dict[int, list[Job]] = {}
    for task, alg, lists in blocks:
        for values in itertools.product(*lists.values()):
            options = dict(zip(lists, values, strict=True))
            flags = {"alg": alg, "env": task.env, **options, **_steps_flag(task, alg, options)}
            if alg in grid.evaluated_by_default:
                steps = int(budget_in(flags).get("num_timesteps", 0))
                flags["eval_interval"] = str(max(steps // DEFAULT_EVALUATIONS, 1))
            shown = {name: text for name, text in options.items() if name in named}
            for turn, seed in enumerate(task.seeds):
                job = Job(folder_name(task.env, alg, shown, seed), flags | {"seed": str(seed)})
                rounds.setdefault(turn, []).append(job)

    jobs: dict[str, Job] = {}
    for job in itertools.chain(*rounds.values()):
        if (other := jobs.setdefault(job.name.casefold(), job)) != job:
            name = next(name for name in other.flags | job.flags if other.flags.get(name) != job.flags.get(name))
            raise UsageError(
                f"The jobs with --{name}={other.flags.get(name)} and --{name}={job.flags.get(name)} would share "
                f"the folder {job.name}. Sweep them into different folders."
            )
    return list(jobs.values())


def _steps_flag(task: Task, alg: str, options: dict[str, str]) -> dict[str, str]:
    """Even the default is spelled out, because a resumed run would otherwise keep the steps that it had."""
    budget = budget_in(options)
    if budget.keys() & {"num_timesteps", *LIMITS}:
        return {}
    if "num_timesteps" in options:
        raise UsageError(f"With --num_timesteps=0 the jobs of {alg} would train nothing. Ask for some steps.")
    if task.steps is None:
        raise UsageError(
            f"The suite limits {task.env} by time and not by steps, which {alg} would need. Give --num_timesteps "
            "or, for ppo1, --max_seconds with --schedule=constant."
        )
    return {"num_timesteps": str(task.steps)}
