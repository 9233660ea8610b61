"""The settings of a sweep or a study, from its flags and its config."""

import itertools
import os
import shlex
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from baselines._cli.parsing import Parser, with_underscores
from baselines._config import flag_text, read_config
from baselines._errors import UsageError
from baselines._flag_values import guess_value, parse_unknown_args, parse_value
from baselines._flags import add_wrapper_flag
from baselines._sweep.jobs import BUDGETS
from baselines._sweep.values import distinct, split_values
from baselines._training.configs import RECORD_KEYS, check_may_choose
from baselines._training.keywords import SHARED_OPTIONS

_NEVER_LISTS = ("alg", "env", "seed", "network", "num_timesteps", "suite", "seeds")
_MAY_NAME_MODULES = ("alg", "env", "eval_env")


class FileSettings(NamedTuple):
    texts: dict[str, str]
    """As flags, without those that the command replaces."""
    sections: dict[str, dict[str, Any]]
    defaults: frozenset[str]
    """In the config.yaml of a run, those that nobody chose."""


def given_flags(parser: Parser, args: Sequence[str], has_axes: bool = False) -> dict[str, str]:
    """The text of each flag. Those of --wrapper become one list, or with axes one for each combination."""
    parser.split(args)
    texts = {name: text for name, text in parse_unknown_args(with_underscores(args)).items() if name != "wrapper"}
    repeated = Parser(add_help=False)
    repeated.add_argument("--wrapper", "--wrappers", action="append", default=[])
    if words := repeated.parse_known_args(args)[0].wrapper:
        axes = [split_values("wrapper", word) if has_axes else [word] for word in words]
        texts["wrappers"] = ",".join(flag_text(_wrappers_in(chain)) for chain in itertools.product(*axes))
    return texts


def _wrappers_in(words: Sequence[str]) -> list[Any]:
    parser = Parser(add_help=False)
    add_wrapper_flag(parser, "")
    return parser.parse([f"--wrapper={word}" for word in words]).wrappers


def folder_in(given: Mapping[str, str], owner: str) -> Path:
    if not given.get("log_path"):
        raise UsageError(f"--log_path is {'empty' if 'log_path' in given else 'required'}. Name the {owner}'s folder.")
    return Path(given["log_path"]).expanduser().absolute()


def file_settings(given: Mapping[str, str], sections: Sequence[str]) -> FileSettings:
    """From --config. Its `sections` hold options by name. Its env_kwargs are left to `with_env_kwargs`."""
    settings = read_config(given["config"], as_text=True) if "config" in given else {}
    try:
        found = {key: settings.pop(key, None) or {} for key in sections}
        for key, section in found.items():
            if not isinstance(section, dict):
                raise UsageError(f"{key} is {section!r}. Under it, write one option on each line.")
        for key in settings.keys() & {"grid", "search", "start"}:
            raise UsageError(f"{key} is for baselines {'sweep' if key == 'grid' else 'tune'}. Remove that key.")
        for key in (settings | found.get("grid", {})).keys() & {"log_path", "config", "dry_run"}:
            raise UsageError(f"A config never chooses a path, or what one call does. Remove {key}, and give --{key}.")
        record = {key: settings.pop(key, None) for key in RECORD_KEYS}
        if record["needs"]:
            raise UsageError(f"The run had {record['needs']}, which no file can hold. To do without, remove needs.")
        replaced = _replaced_by(given) | _replaced_by(found.get("grid", {}))
        texts = {
            name: flag_text(value)
            for name, value in settings.items()
            if name not in replaced and not (value in (None, "None", "null") and name in SHARED_OPTIONS)
        }
        if "wrappers" in texts:
            texts["wrappers"] = flag_text(_wrappers_in([texts["wrappers"]]))
        for env_kwargs in split_values("env_kwargs", given.get("env_kwargs", "{}")):
            check_may_choose(_without_given_modules(texts, given), {"env_kwargs": env_kwargs})
    except UsageError as error:
        raise UsageError(f"In {given.get('config')}: {error}" if "config" in given else str(error)) from None
    chosen = record["chosen"]
    return FileSettings(texts, found, frozenset(texts.keys() - map(str, chosen) if isinstance(chosen, list) else ()))


def _without_given_modules(texts: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """A file may name a module that a flag names too. That isn't imported yet, since this process forks the jobs."""
    words = [word for name in given.keys() & _MAY_NAME_MODULES for word in split_values(name, given[name])]
    modules = {word.rpartition(":")[0] for word in words if ":" in word}
    return {name: x for name, x in texts.items() if not (name in _MAY_NAME_MODULES and x.rpartition(":")[0] in modules)}


def _replaced_by(names: Collection[str]) -> set[str]:
    """A run ends by one budget, and her's config.yaml has lr as the two rates that it sets."""
    budgets = BUDGETS if set(names) & set(BUDGETS) else ()
    return {*names, *budgets, *(("Q_lr", "pi_lr") if "lr" in names else ())} - {"env_kwargs"}


def with_env_kwargs(of_file: Mapping[str, str], text: str) -> str:
    """As in training, --env_kwargs adds to those of a config."""
    if "env_kwargs" not in of_file:
        return text
    below, above = (parse_value("--env_kwargs", x, dict) for x in (of_file["env_kwargs"], text))
    return flag_text(below | above)


def sweep_flags(
    given: Mapping[str, str], own_flags: Collection[str]
) -> tuple[dict[str, str], dict[str, list[str]], set[str]]:
    """The sweep's own flags, the values of each flag of training, and the names of those that the config chose."""
    file = file_settings(given, ["grid"])
    own = {name: text for name, text in {**file.texts, **given}.items() if name in own_flags}
    values = {name: [text] for name, text in file.texts.items() if name not in own_flags}
    for name, text in file.texts.items():
        if name in _NEVER_LISTS and isinstance(guess_value(text), list):
            raise UsageError(f"In {given['config']}: {name} is a list. To sweep it, put it under grid.")
    for name, axis in file.sections["grid"].items():
        if name in own_flags or not isinstance(axis, list) or not axis:
            raise UsageError(
                f"In {given['config']}: grid has {name}: {flag_text(axis)}. It takes a list of values for an option "
                "of training, as in seed: [0, 1]. Put any other setting at the top level."
            )
        if name not in _replaced_by(given) and not (name == "env_kwargs" and name in given):
            values[name] = distinct(map(flag_text, axis))
            _check_axis(given["config"], name, values[name])
    if "suite" in given or "env" in given:  # either replaces the other
        values.pop("env", None)
        own = {name: text for name, text in own.items() if name != "suite" or name in given}
    of_file = values.keys() - given.keys()
    values |= {name: split_values(name, text) for name, text in given.items() if name not in own_flags}
    if "," in given.get("seed", "") and "seeds" not in given:
        own.pop("seeds", None)
    elif "seeds" in given and "seed" in of_file and len(values["seed"]) > 1:
        del values["seed"]
    if "env_kwargs" in values:
        values["env_kwargs"] = [with_env_kwargs(file.texts, text) for text in values["env_kwargs"]]
    return own, values, of_file


def _check_axis(path: str, name: str, texts: Sequence[str]) -> None:
    for text in texts:
        try:
            check_may_choose({name: text}, {})
        except UsageError as error:
            whole = shlex.quote(f"--{name}={','.join(texts)}")
            raise UsageError(f"In {path}: {error} For all values under grid, that is {whole}.") from None


def as_setting(name: str, text: str) -> Any:
    """The text of a flag as a config shows it, from whichever folder that is used."""
    if name.endswith(("_path", "_file")) and os.path.exists(os.path.expanduser(text)):
        return os.path.abspath(os.path.expanduser(text))
    value = guess_value(text)
    if isinstance(value, str) or (value is None and text != "None"):
        return text
    return int(value) if isinstance(value, float) and value.is_integer() and "." not in text else value


def flags_to_repeat(flags: Mapping[str, str]) -> list[str]:
    """Those that training takes only from the user, and not from a config."""

    def is_withheld(name: str) -> bool:
        try:
            check_may_choose({name: flags[name]}, {})
        except UsageError:
            return True
        return name in _MAY_NAME_MODULES and ":" in flags[name]  # even if this process has the module

    repeated = {name: text for name, text in flags.items() if is_withheld(name)}
    wrappers = _wrappers_in([repeated.pop("wrappers")]) if "wrappers" in repeated else []
    return [*(f"--{name}={text}" for name, text in repeated.items()), *(f"--wrapper={text}" for text in wrappers)]
