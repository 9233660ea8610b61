"""Writes reference/options.md from the code. `make docs` runs it, and a test holds the page current."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from baselines._algorithms import ALGORITHMS, Algorithm, find_algorithm
from baselines._arguments import Option
from baselines._cli.options import describe_preset
from baselines._training import keywords
from baselines.common import models
from baselines.kit.expert_replay import EXPERT_OPTIONS

PAGE = Path(__file__).parent / "reference" / "options.md"
INTRODUCTION = """# Options and presets

This page lists each algorithm's own options with their defaults, and the [presets](command-line.md#presets) that
replace those defaults for each family of envs. `baselines train --alg=NAME --help` explains every option. In
Python, each flag is a keyword of `learn()`. A run has one env and no normalisation unless its preset
says otherwise.

`make docs` generates this page from the code."""


def flags(values: Mapping[str, Any]) -> str:
    return f"`{describe_preset(values)}`" if values else "None"


def defaults_of(options: Mapping[str, Option]) -> dict[str, Any]:
    return {name: option.default for name, option in options.items() if option.default is not inspect.Parameter.empty}


def preset_of(algorithm: Algorithm, family: str) -> dict[str, Any]:
    of_env = {} if family.startswith("with_") else keywords.env_preset(algorithm, family)
    if family == "retro" and "usable_cores()" in inspect.getsource(algorithm.presets):  # the machine's own
        of_env = of_env | {"num_env": "CORES"}
    return of_env | keywords.learn_preset(algorithm, family)


def section(name: str) -> str:
    algorithm = find_algorithm(name)
    own = keywords.algorithm_flags(algorithm)
    shared = {*keywords.SHARED_OPTIONS, *algorithm.actor_options}
    shared |= {x for x, option in EXPERT_OPTIONS.items() if own.get(x) is option}
    defaults = defaults_of({x: option for x, option in own.items() if x not in shared})
    families: dict[str, list[str]] = {}
    for family in getattr(algorithm.presets, "__all__", ["other"]):
        usual = {} if family.startswith("with_") else defaults  # these go on top of another preset
        changes = {x: value for x, value in preset_of(algorithm, family).items() if value != usual.get(x, ...)}
        families.setdefault(flags(changes), []).append(family)
    rows = [f"| {', '.join(names)} | {text} |" for text, names in families.items()]
    return "\n".join([f"## {name}", "", flags(defaults), "", "| Preset | Changes |", "|---|---|", *rows])


def networks() -> str:
    stock = [name for name, factory in models._factories.items() if factory.__module__ == models.__name__]
    rows = [f"| {name} | {flags(defaults_of(keywords.network_flags(name)))} |" for name in sorted(stock)]
    return "\n".join(["## Networks", "", "| `--network` | Options |", "|---|---|", *rows])


def page() -> str:
    return "\n\n".join([INTRODUCTION, *map(section, sorted(ALGORITHMS)), networks()]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
