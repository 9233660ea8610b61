"""Parsing and describing the flags that come from the signatures of the run, the algorithm and the network."""

import inspect
import shutil
import textwrap
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from baselines._algorithms import FOR_IMAGES, find_algorithm, where_option_is
from baselines._arguments import Option
from baselines._errors import UsageError, suggest
from baselines._training.keywords import known_flags, parse_flag

_HELP_INDENT = " " * 28


def check_has_policy(alg: Any, flags: str = "--data=FILE") -> None:
    """Refuse the algorithms that have a command of their own. `flags` are those to give it."""
    if alg in FOR_IMAGES:
        command = f"baselines pretrain {'--method=distaug ' * (alg == 'distaug')}{flags}"
        raise UsageError(f"{alg} learns from stored images, and trains no policy. Use {command}")


def parse_flags(texts: Mapping[str, str], alg: str, networks: Collection[str], others: Iterable[str]) -> dict[str, Any]:
    """Values for the flags in `texts`. `networks` are those that may be used, `others` the remaining flags."""
    known, is_open = known_flags(find_algorithm(alg), networks)
    values = {}
    for name, text in texts.items():
        if name == "total_timesteps":
            raise UsageError("There is no option --total_timesteps. Did you mean --num_timesteps?")
        if name not in known and not is_open:
            page = {"pretrain": "baselines pretrain", "distaug": "--method=distaug"}.get(alg, f"--alg={alg}")
            advice = suggest(f"--{name}", [f"--{flag}" for flag in (*known, *others)], f"See {page} --help.")
            advice += " The options of an agent's algorithm go in --agents." * ("agents" in known)
            raise UsageError(f"There is no option --{name}. {advice}{where_option_is(name)}")
        values[name] = parse_flag(name, text, known.get(name))
    return values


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
    return " ".join(f"--{name}={_as_text(value)}" for name, value in values.items())


def _as_text(value: Any) -> str:
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return f'"{text}"' if " " in text else text
