"""From the text of flags to values."""

import argparse
import ast
import collections.abc
import json
import os
import typing
from collections.abc import Callable, Sequence
from typing import Annotated, Any

from baselines._arguments import alternatives, conform
from baselines._errors import UsageError
from baselines._formulas import Formula, calculate

_WORDS = {"true": True, "false": False, "none": None, "null": None}
SWITCH_WORDS = {"yes": True, "on": True, "no": False, "off": False}


def guess_value(text: str) -> Any:
    """A literal or a schedule. Any other text stays as it is."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if text.lstrip().startswith("lambda "):
        return Formula(text)
    for parse in (ast.literal_eval, json.loads):
        try:
            value = parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        if isinstance(value, int | float | str | list | tuple | dict):
            return value
    return text


def parse_value(flag: str, text: str, annotation: Any) -> Any:
    """The value that `text` means for an option of this type."""
    kinds = {
        typing.get_args(kind)[0] if typing.get_origin(kind) is Annotated else typing.get_origin(kind) or kind
        for kind in alternatives(annotation)
    }
    is_formula = collections.abc.Callable in kinds and text.lstrip().startswith("lambda ")
    is_list = collections.abc.Sequence in kinds and text.startswith("[") and isinstance(guess_value(text), list)
    if kinds & {str, os.PathLike} and not (is_formula or is_list):
        return None if type(None) in kinds and text == "None" else text
    value = guess_value(text)
    if Sequence[str] in alternatives(annotation) and isinstance(value, str):
        value = [word.strip() for word in value.strip("[]").split(",") if word.strip()]
    if isinstance(value, str) and kinds & {bool, typing.Literal}:
        value = SWITCH_WORDS.get(text.lower(), value)
    if isinstance(value, str) and kinds & {int, float}:
        number = calculate(text)
        value = text if number is None else number
    if isinstance(value, int) and collections.abc.Sequence in kinds:
        value = [value]
    return conform(flag, value, annotation)


def typed(annotation: Any) -> Callable[[str], Any]:
    """`parse_value` as an argparse type."""

    def parse(text: str) -> Any:
        try:
            return parse_value("the value", text, annotation)
        except UsageError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parse


def parse_unknown_args(args: Sequence[str]) -> dict[str, str]:
    """`--key=value` and `--key value` as a dict of text. A flag with no value gets "true"."""
    values: dict[str, str] = {}
    waiting = None
    for arg in args:
        if arg.startswith("--"):
            key, equals, value = arg[2:].partition("=")
            values[key] = value if equals else "true"
            waiting = None if equals else key
        elif waiting is not None:
            values[waiting], waiting = arg, None
    return values
