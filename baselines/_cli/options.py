"""The flags that are read from signatures: `RunOptions`, an algorithm's `learn`, the policy and the network."""

import collections.abc
import dataclasses
import inspect
import shutil
import textwrap
import typing
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from baselines._algorithms import algorithm_module
from baselines._arguments import Option, alternatives, options_of, takes_any_keyword
from baselines._errors import UsageError, suggest
from baselines._flag_values import parse_value
from baselines._stored_settings import stored_keywords
from baselines._training.options import RunOptions

# These have flags of their own, or take objects that no text can describe.
_NOT_FLAGS = {"env", "network", "total_timesteps", "seed", "options", "comm", "log_path", "save_path", "callbacks"}
_HELP_INDENT = " " * 28


def run_flags() -> dict[str, Option]:
    flags = _usable(options_of(RunOptions))
    flags["eval_env"] = dataclasses.replace(flags["eval_env"], annotation=str | None)
    return flags


def algorithm_flags(alg: str) -> dict[str, Option]:
    module = algorithm_module(alg, alg)
    own, policy = _usable(options_of(module.learn)), getattr(module.Model, "_policy_options", {})
    return {name: option for name, option in (own | policy).items() if name not in run_flags()}


def network_flags(network: str) -> dict[str, Option]:
    from baselines.common.models import get_network_builder

    return _usable(options_of(get_network_builder(network)))


def of_another_network(preset: Mapping[str, Any], network: Any, alg: str) -> set[str]:
    """The preset's keys that were meant for its own network, and that `network` has no use for."""
    meant_for = preset.get("network", "mlp")
    if network == meant_for or not isinstance(meant_for, str):
        return set()
    return preset.keys() & (network_flags(meant_for).keys() - algorithm_flags(alg).keys())


def _usable(options: Mapping[str, Option]) -> dict[str, Option]:
    def takes_only_functions(option: Option) -> bool:
        kinds = {typing.get_origin(kind) or kind for kind in alternatives(option.annotation)}
        return kinds <= {collections.abc.Callable, type(None)}

    return {name: o for name, o in options.items() if name not in _NOT_FLAGS and not takes_only_functions(o)}


def known_flags(alg: str, networks: Collection[str]) -> tuple[dict[str, Option], bool]:
    """Those of the run, the algorithm and the networks, and whether a network takes any others too."""
    from baselines.common.models import get_network_builder

    known = {name: option for network in networks for name, option in network_flags(network).items()}
    is_open = any(takes_any_keyword(get_network_builder(network)) for network in networks)
    return known | algorithm_flags(alg) | run_flags(), is_open


def keywords_from_file(values: Mapping[str, Any], alg: str, network: str | None) -> dict[str, Any]:
    """Those of a file's values that are flags of the run, the algorithm or the network, and that it may choose."""
    known, is_open = known_flags(alg, [network] if network else [])
    others = values.keys() - _NOT_FLAGS - options_of(algorithm_module(alg, alg).learn).keys() if is_open else ()
    return stored_keywords(values, {name: Option(name, Any, None, "") for name in others} | known)


def parse_flags(texts: Mapping[str, str], alg: str, networks: Collection[str], others: Iterable[str]) -> dict[str, Any]:
    """Values for the flags in `texts`. `networks` are those that may be used, `others` the remaining flags."""
    known, is_open = known_flags(alg, networks)
    values = {}
    for name, text in texts.items():
        if name == "total_timesteps":
            raise UsageError("There is no option --total_timesteps. Did you mean --num_timesteps?")
        if name not in known and not is_open:
            advice = suggest(f"--{name}", [f"--{flag}" for flag in (*known, *others)], f"See --alg={alg} --help.")
            raise UsageError(f"There is no option --{name}. {advice}")
        values[name] = parse_flag(name, text, known.get(name))
    return values


def parse_flag(name: str, text: str, option: Option | None = None) -> Any:
    annotation = option.annotation if option else Any
    if annotation is Any:
        if text.startswith(("tf.", "keras.")):
            from baselines._tensor.activations import function_named

            return function_named(text)
        if name.endswith(("_path", "_file", "_dir")):
            return text
    value = parse_value(f"--{name}", text, annotation)
    wants_int = annotation is Any and option is not None and type(option.default) is int
    return int(value) if wants_int and isinstance(value, float) and value.is_integer() else value


def describe_flags(title: str, flags: Mapping[str, Option]) -> str:
    width = max(60, min(shutil.get_terminal_size().columns - 2, 110))
    lines = [f"{title}:"]
    for name, option in flags.items():
        default = "" if option.default is inspect.Parameter.empty else f"={_as_text(option.default)}"
        flag = f"  --{name}{default}"
        meaning = textwrap.wrap(option.meaning, width, initial_indent=_HELP_INDENT, subsequent_indent=_HELP_INDENT)
        if meaning and len(flag) < len(_HELP_INDENT) - 1:  # the flag fits before its first line
            lines += [flag + meaning[0][len(flag) :], *meaning[1:]]
        else:
            lines += [flag, *meaning]
    return "\n".join(lines)


def describe_preset(values: Mapping[str, Any]) -> str:
    flags = [f"--{name}={_as_text(value)}" for name, value in values.items()]
    return " ".join(flags)


def _as_text(value: Any) -> str:
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return f'"{text}"' if " " in text else text
