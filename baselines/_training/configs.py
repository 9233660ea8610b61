"""From a config to the settings that it adds to a call or a command, and what it may not choose."""

import importlib.metadata
import json
import os
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from baselines._algorithms import ALGORITHMS, ENTRY_POINTS, Algorithm, find_algorithm, stored_algorithm
from baselines._arguments import Count, Natural, Option, PathLike, conform
from baselines._config import flag_text, read_config
from baselines._envs.ids import resolve_id
from baselines._envs.user_wrappers import check_are_given, check_stock_name, given_wrappers, stored_wrappers
from baselines._errors import OTHER_NAMES, UsageError, suggest
from baselines._flag_values import guess_value, parse_value
from baselines._logs.formats import storable_formats
from baselines._mpi.communicator import Communicator
from baselines._mpi.launcher import launcher_size
from baselines._stored_settings import is_storable, withheld_env_kwargs
from baselines._training import keywords
from baselines._training.keywords import SHARED_OPTIONS
from baselines._training.settings import start_checksum
from baselines._training.start_model import read_start_model

RECORD_KEYS = ("chosen", "needs", "ranks", "load_sha256", "seed_env", "earlier_budgets", "inexact")
"""Those of a run's config.yaml that are no flags."""
_FOR_ONE_CALL = ("log_path", "save_path", "resume", "play", "config")
_ONLY_IN_PYTHON = ("callbacks", "comm", "options")
_OF_OTHER_COMMANDS = {"search": "tune", "trials": "tune", "grid": "sweep"}


@dataclass(frozen=True)
class Config:
    """What is left of a file once the caller's own settings have replaced some."""

    texts: dict[str, str] = field(default_factory=dict)
    """As flags."""
    values: dict[str, Any] = field(default_factory=dict)
    """The same as keywords."""
    defaults: frozenset[str] = frozenset()
    """The keywords that a recorded run took from its presets, and that nobody chose."""
    earlier_budgets: list[dict[str, Any]] = field(default_factory=list)
    """Of a run that was extended: each set of keywords that ended it before, and `until` which step that held."""
    seeds_env: bool = True
    """False where the recorded run drew its seed, and so left an env object as its owner had seeded it."""


def load_config(path: PathLike, given: Mapping[str, Any], algorithm: Algorithm | None = None) -> Config:
    """`given` has the caller's keywords, or the texts of the flags. Without `algorithm`, one of the two names it."""
    settings = read_config(path, as_text=True)
    try:
        return _config_of(settings, given, algorithm)
    except UsageError as error:
        raise UsageError(f"In {os.fspath(path)}: {error}") from None


def replaced_by(given: Iterable[str], algorithm: Algorithm) -> set[str]:
    """A run ends by one budget, and her stores its lr as the two rates that it sets."""
    names, budgets = set(given), {"num_timesteps", *algorithm.budgets}
    return names | (budgets if names & budgets else set()) | ({"Q_lr", "pi_lr"} if "lr" in names else set())


def check_may_choose(settings: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """Refuse the modules, paths and functions that a file names, unless `given` repeats them."""
    own = {name: value for name, value in settings.items() if name not in given and value is not None}
    for name in ("alg", "env", "eval_env"):  # their modules may be those that the file names
        if isinstance(word := given.get(name), str) and ":" in word:
            find_algorithm(word) if name == "alg" else resolve_id(word)
    repeated = {name: own[name] for name in ("alg", "env", "eval_env") if _takes_import(name, str(own.get(name, "")))}
    repeated |= {"cost_fn": own["cost_fn"]} if own.get("cost_fn", "None") != "None" else {}
    env_kwargs = _parsed("env_kwargs", settings.get("env_kwargs")) or {}
    known = _parsed("env_kwargs", given.get("env_kwargs")) or {}
    if withheld := {name: x for name, x in withheld_env_kwargs(env_kwargs).items() if name not in known}:
        repeated["env_kwargs"] = json.dumps(known | withheld, default=str)
    formats = _parsed_as("log_format", own.get("log_format"), Sequence[str] | None) or []
    if storable_formats(formats) != list(formats):
        flag = shlex.quote(f"--log_format={','.join(formats)}")
        raise UsageError(
            f"A file never chooses where data is sent. If you want that, give {flag} too, or that keyword."
        )
    wrappers = stored_wrappers(_listed(own.get("wrappers", [])))
    for wrapper in wrappers:
        check_stock_name(wrapper)
    if repeated:
        flags = [f"--{name}={value}" for name, value in repeated.items()]
        if any(wrapper.function is None for wrapper in wrappers):
            flags += [f"--wrapper={wrapper.text}" for wrapper in wrappers]
        raise UsageError(
            f"A file never imports a module or chooses a path. If you trust this one, give {shlex.join(flags)} too, "
            "or in Python the same keywords."
        )
    check_are_given(wrappers, "The run", "learn")
    given_wrappers(wrapper.text for wrapper in wrappers)  # which checks their keywords


def _config_of(settings: dict[str, Any], given: Mapping[str, Any], algorithm: Algorithm | None) -> Config:
    for key in settings.keys() & _OF_OTHER_COMMANDS:
        raise UsageError(
            f"{key} is no key for training. Use baselines {_OF_OTHER_COMMANDS[key]} --config, or remove it."
        )
    record = {name: settings.pop(name) for name in RECORD_KEYS if settings.get(name) is not None}
    if algorithm is not None:
        settings.pop("alg", None)
    check_may_choose(settings, given)
    algorithm = algorithm or _algorithm_for(settings | dict(given))
    replaced = replaced_by(given, algorithm) - {"env_kwargs"}
    _check_record(record, replaced | given.keys(), settings, given)
    for name in ("env", "eval_env"):
        if ":" in str(settings.get(name)) and name not in given:
            resolve_id(settings[name])  # it may register the network
    known, is_open = _known_keys(algorithm, given.get("network", settings.get("network")))
    if given.get("network", settings.get("network")) != settings.get("network") and settings.get("network"):
        replaced |= _options_of_network(settings["network"]) - algorithm.options.keys()

    texts, values = {}, {}
    for name, value in settings.items():
        if name in replaced or (value in (None, "None", "null") and name in (*SHARED_OPTIONS, *RECORD_KEYS, "alg")):
            continue
        _check_key(name, value, known, is_open, algorithm)
        value = _listed(value) if name == "wrappers" else value
        if name == "env_kwargs":
            value = _parsed(name, value) | (_parsed(name, given.get(name)) or {})
        texts[name] = flag_text(value)
        is_parsed = name in ("wrappers", "env_kwargs")
        values[name] = value if is_parsed else keywords.parse_flag(name, texts[name], known.get(name))
    chosen = _parsed_as("chosen", record.get("chosen"), list[str] | None)
    return Config(
        texts,
        values,
        frozenset(() if chosen is None else values.keys() - set(map(str, chosen))),
        [] if "num_timesteps" in replaced else earlier_budgets_in(record, algorithm),
        "seed" in given or _parsed_as("seed_env", record.get("seed_env", True), bool),
    )


def earlier_budgets_in(record: Mapping[str, Any], algorithm: Algorithm) -> list[dict[str, Any]]:
    kinds = {"until": Natural, "num_timesteps": Natural} | {
        x: algorithm.options[x].annotation for x in algorithm.budgets
    }
    stages = conform("earlier_budgets", record.get("earlier_budgets") or [], list)
    if not all(isinstance(x, dict) and "until" in x and x.keys() <= kinds.keys() for x in stages):
        raise UsageError(f"Each of earlier_budgets must have {', '.join(kinds)}. Mend that key, or remove it.")
    return [{name: conform(name, value, kinds[name]) for name, value in stage.items()} for stage in stages]


def _check_record(
    record: Mapping[str, Any], named: set[str], settings: Mapping[str, Any], given: Mapping[str, Any]
) -> None:
    """Refuse what would not be the recorded run."""
    if "inexact" in record:
        raise UsageError(f"This run can't be repeated, because {record['inexact']}. For one like it, remove inexact.")
    if missing := [str(x) for x in _listed(record.get("needs", [])) if str(x) not in named and str(x) not in settings]:
        raise UsageError(
            f"The run had {', '.join(missing)}, which no file can hold. Pass the same to learn(config=...) again, or "
            "to train without, remove that from needs."
        )
    ranks = _parsed_as("ranks", record.get("ranks"), Count | None)
    now = launcher_size() if given.get("comm") is None else Communicator(given["comm"]).size
    if ranks not in (None, now):
        raise UsageError(
            f"The run had {ranks} ranks, and this has {now}. Start it with mpiexec -n {ranks}, or for another run, "
            "remove ranks."
        )
    start = None if "load_path" in given else settings.get("load_path")
    is_checked = isinstance(start, str) and "load_sha256" in record and given.get("resume") in (None, False, "false")
    if is_checked and start_checksum(start) != record["load_sha256"]:
        raise UsageError(
            f"{start} is no longer the model that the run began with. Give that one as --load_path. If a run has "
            "used its folder since, it is in .previous there."
        )


def _algorithm_for(settings: Mapping[str, Any]) -> Algorithm:
    if settings.get("alg") is None and settings.get("load_path") not in (None, "None"):
        start: Any = read_start_model(conform("load_path", settings["load_path"], str))
        if not isinstance(start, dict):
            return find_algorithm(start.algorithm)
        if start["algorithm"] != "policy":
            return stored_algorithm(start)
    return find_algorithm(str(settings.get("alg") or "ppo2"))


def _known_keys(algorithm: Algorithm, network: Any) -> tuple[dict[str, Option], bool]:
    """Where none is named, the network depends on the env. Its options are checked again once that is made."""
    from baselines.common.models import _factories

    known, is_open = keywords.known_flags(algorithm, [network] if isinstance(network, str) else [])
    if network is None:
        known = {name: x for other in _factories for name, x in keywords.network_flags(other).items()} | known
    shared = {name: x for name, x in SHARED_OPTIONS.items() if name not in (*_FOR_ONE_CALL, *_ONLY_IN_PYTHON)}
    shared["num_timesteps"] = shared.pop("total_timesteps")
    return shared | known | {name: Option(name, str, None, "") for name in ("alg", "env", "network")}, is_open


def _options_of_network(network: Any) -> set[str]:
    from baselines.common.models import _factories

    return set(keywords.network_flags(network)) if str(network) in _factories else set()


def _check_key(name: str, value: Any, known: Mapping[str, Option], is_open: bool, algorithm: Algorithm) -> None:
    if name in _FOR_ONE_CALL or (name in known and name != "eval_env" and not is_storable(known[name])):
        raise UsageError(
            f"A config never chooses a path to write, or what one call does. Remove {name}, and give "
            f"{shlex.quote(f'--{name}={value}')}, or in Python that keyword."
        )
    if name in known:
        return
    if name in (*_ONLY_IN_PYTHON, *algorithm.options):
        raise UsageError(f"No file can hold {name}. Remove it, and pass it to learn in Python.")
    if OTHER_NAMES.get(name) in known:
        raise UsageError(f"There is no key {name}. Here it is called {OTHER_NAMES[name]}.")
    if not is_open:
        advice = suggest(name, known, f"See baselines train --alg={algorithm.name} --help.")
        raise UsageError(f"There is no key {name} for {algorithm.name}. {advice}")


def _takes_import(name: str, word: str) -> bool:
    module = word.rpartition(":")[0]
    if not module:
        return (
            name == "alg"
            and word not in ALGORITHMS
            and word in importlib.metadata.entry_points(group=ENTRY_POINTS).names
        )
    return module not in sys.modules and (module.partition(".")[0] not in ("baselines", "gymnasium") or "__" in module)


def _listed(value: Any) -> list[Any]:
    value = guess_value(value) if isinstance(value, str) else value
    return [] if value is None else value if isinstance(value, list) else [value]


def _parsed(name: str, value: Any) -> Any:
    return _parsed_as(name, value, SHARED_OPTIONS[name].annotation)


def _parsed_as(name: str, value: Any, annotation: Any) -> Any:
    return parse_value(name, value, annotation) if isinstance(value, str) else conform(name, value, annotation)
