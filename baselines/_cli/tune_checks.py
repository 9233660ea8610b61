"""Settling a study's space against the real options, env and model, before any trial."""

import itertools
import sys
import typing
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Annotated, Any

from baselines._algorithms import find_algorithm
from baselines._arguments import Option, alternatives
from baselines._cli import sweep_checks
from baselines._config import flag_text
from baselines._errors import UsageError, suggest
from baselines._flag_values import parse_value
from baselines._stored_settings import is_storable
from baselines._sweep.grid import Grid, Task
from baselines._sweep.jobs import BOOKKEEPING, BUDGETS
from baselines._sweep.workers import Children
from baselines._training import keywords
from baselines._training.configs import replaced_by
from baselines._training.evaluation import evaluation_env
from baselines._training.horizon import Horizon, longest_limit
from baselines._tune.plan import OWN_FLAGS, START, Plan
from baselines._tune.space import Choices, Dimension, read_dimension

_AT_TIME_LIMITS = {"bootstrap_time_limits", "team_reward"}
_TASK = {"alg", "env"}
_SHARED = ("network", "num_env", "normalize", "frame_stack", "reward_scale")
_ALSO_SEARCHED = ("optimizer", "weight_decay", "bootstrap_time_limits")
_ROLLOUTS = ("nsteps", "timesteps_per_batch", "timesteps_per_actorbatch")
_FEWEST_UPDATES = 4


@dataclass(frozen=True)
class Search:
    space: dict[str, Dimension]
    start: dict[str, str]
    """The first trial's values, as far as they are known."""


def settle_search(children: Children, plan: Plan, at_once: int) -> Search:
    with sweep_checks.checkers(children, min(at_once, 4)) as pool:
        search = pool.submit(_read_search, plan).result()
        space = _runnable(pool, plan, search.space)
    if not space:
        raise UsageError(
            f"Nothing is left to search for {plan.flags['alg']}. Name options under search in a config, or in "
            "SEARCH_SPACE of its presets. An option that you give is fixed, unless you give it under start."
        )
    return Search(space, search.start)


def _read_search(plan: Plan) -> Search:
    algorithm, flags = find_algorithm(plan.flags["alg"]), plan.flags
    grid = Grid([flags["alg"]], [Task(flags["env"], [0], None)], {name: [flags[name]] for name in flags.keys() - _TASK})
    sweep_checks.list_jobs(grid, [*OWN_FLAGS, "search", "start", "jobs"], plan.of_file)
    model = sweep_checks.rehearse(plan.trial_job(START, {}))
    network = (model.description["policy"] or {}).get("name")
    networks = [network] if network else []
    if isinstance(listed := plan.search.get("network"), list | tuple):
        networks += map(str, listed)
    known, is_open = keywords.known_flags(algorithm, networks)
    known = {name: keywords.SHARED_OPTIONS[name] for name in _SHARED} | known
    uses_preset, family = parse_value("--preset", flags.get("preset", "true"), bool), model.spec.recipe.env_type
    values = {name: option.default for name, option in algorithm.options.items()}
    modes = {x: keywords.parse_flag(x, flags[x], known[x]) for x in keywords.MODES if x in known.keys() & flags}
    if uses_preset:
        values |= keywords.env_preset(algorithm, family)
        values |= keywords.learn_preset(algorithm, family, model.spec, modes)
        ends = {x: parse_value(f"--{x}", flags[x], bool | None) for x in flags.keys() & _AT_TIME_LIMITS}
        bootstraps = ends.get("bootstrap_time_limits") is not False and not ends.get("team_reward")
        with evaluation_env(model.spec, None) as env:
            values |= Horizon(longest_limit(env), bootstraps, []).fit(algorithm, family, values, flags)
    start = {name: flag_text(value) for name, value in values.items()} | flags | plan.start

    fixed = replaced_by(flags.keys() - plan.defaults, algorithm) | ({"n_step"} if modes.get("hindsight") else set())
    offered = getattr(sys.modules.get(algorithm.module), "SEARCH_SPACE", getattr(algorithm.presets, "SEARCH_SPACE", {}))
    stock = {name: x for name, x in offered.items() if name not in fixed}
    # An option of the stock network means nothing to another.
    stock = {name: x for name, x in stock.items() if name in known or name not in keywords.network_flags("mlp")}
    never = {"alg", "load_path", "log_path", "play", "wrapper", *BUDGETS, *BOOKKEEPING}
    never |= (keywords.RUN_OPTIONS | keywords.SHARED_OPTIONS).keys() - {*_SHARED, *_ALSO_SEARCHED}
    for name in stock | plan.search | plan.start:
        if name in never or (name in known and not is_storable(known[name])):
            raise UsageError(f"{name} can't be searched, since it has to be the same in all trials. Give it one value.")
        if name not in known and not is_open:
            advice = suggest(name, known.keys() - never, f"See baselines train --alg={flags['alg']} --help.")
            raise UsageError(f"The search names {name}, which is no option of {flags['alg']}. {advice}")
    entries = {name: entry for name, entry in (stock | plan.search).items() if entry is not None}
    for name in plan.start.keys() - entries.keys():
        raise UsageError(f"{name} has a start, but is not searched. Give it a range under search, or a fixed value.")
    space = {name: read_dimension(name, x, _is_whole(known.get(name)), start.get(name)) for name, x in entries.items()}
    for name, dimension in space.items():
        for text in dimension.probes:
            try:
                keywords.parse_flag(name, text, known.get(name))
            except UsageError as error:
                raise UsageError(f"The search space of {name} is too wide: {error}") from None
    if plan.start:
        sweep_checks.rehearse(plan.trial_job(START, plan.start))
    envs = parse_value("--num_env", flags.get("num_env", start.get("num_env", "1")), int)
    for name in space.keys() & _ROLLOUTS - plan.search.keys():
        if isinstance(choices := space[name], Choices):  # a run is rounded to whole updates, and has at least one
            most = plan.steps / _FEWEST_UPDATES / (envs if name == "nsteps" else 1)
            space[name] = Choices(tuple(text for text in choices.texts if float(text) <= most))
    return Search({name: x for name, x in space.items() if x.probes}, {n: start[n] for n in space if n in start})


def _is_whole(option: Option | None) -> bool | None:
    kinds = alternatives(option.annotation if option else Any)
    bare = {typing.get_args(kind)[0] if typing.get_origin(kind) is Annotated else kind for kind in kinds}
    return None if Any in bare else float not in bare


def _runnable(pool: Executor, plan: Plan, space: Mapping[str, Dimension]) -> dict[str, Dimension]:
    """Without the stock values that don't fit the user's settings. One of the user's own is refused instead."""

    def faults(draws: list[dict[str, str]]) -> list[str | None]:
        return list(pool.map(sweep_checks.fault_of, [plan.trial_job(0, draw) for draw in draws]))

    # A few models try all values, several at a time. Only where one fails is each of its values tried alone.
    rounds = [
        {name: text for name, text in zip(space, texts, strict=True) if text is not None}
        for texts in itertools.zip_longest(*(dimension.probes for dimension in space.values()))
    ]
    failed = [draw for draw, fault in zip(rounds, faults([plan.start | x for x in rounds]), strict=True) if fault]
    suspects = [item for draw in failed for item in draw.items()]
    kept = dict(space)
    for (name, text), fault in zip(suspects, faults([plan.start | dict([x]) for x in suspects]), strict=True):
        if fault and name in plan.search:
            raise UsageError(f"The search space has {name}={text}, which can't run: {fault}")
        if fault and isinstance(choices := kept.get(name), Choices):
            kept[name] = Choices(tuple(other for other in choices.texts if other != text))
        elif fault:
            kept.pop(name, None)
    return {name: dimension for name, dimension in kept.items() if dimension.probes}
