"""Options are declared once, by a function's annotations and docstring; this module reads and checks them."""

import collections.abc
import contextlib
import functools
import inspect
import math
import numbers
import os
import re
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, ParamSpec, TypeAlias, TypeVar

import numpy as np

from baselines._errors import UsageError
from baselines._limits import check_option


@dataclass(frozen=True)
class Range:
    """In `Annotated`, the numbers that an option takes, with their wording for help and refusals."""

    wording: str
    holds: Callable[[float], bool]


Count: TypeAlias = Annotated[int, Range("of at least 1", lambda x: x >= 1)]
Natural: TypeAlias = Annotated[int, Range("of at least 0", lambda x: x >= 0)]
Seed: TypeAlias = Annotated[int, Range("from 0 to 4294967295", lambda x: 0 <= x < 2**32)]
Positive: TypeAlias = Annotated[float, Range("above 0", lambda x: x > 0)]
NonNegative: TypeAlias = Annotated[float, Range("of at least 0", lambda x: x >= 0)]
Fraction: TypeAlias = Annotated[float, Range("from 0 to 1", lambda x: 0 <= x <= 1)]
BelowOne: TypeAlias = Annotated[float, Range("of at least 0 and below 1", lambda x: 0 <= x < 1)]
Scheduled: TypeAlias = NonNegative | Callable[[float], float]
PathLike: TypeAlias = str | os.PathLike[str]

UNLISTED = object()
"""`Annotated[Class, UNLISTED]` is an alternative for the package's own calls, which messages don't offer."""

_WORDING = {
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    str: "text",
    type(None): "None",
    os.PathLike: "a path",
    collections.abc.Callable: "a function",
    collections.abc.Sequence: "a list",
    dict: "a dict",
}


P = ParamSpec("P")
R = TypeVar("R")


@dataclass(frozen=True)
class Option:
    name: str
    annotation: Any
    default: Any
    meaning: str


def options_of(function: Callable[..., Any]) -> dict[str, Option]:
    """The named parameters of a function or class, with the meanings that its `Args:` section gives."""
    arguments_section = (inspect.getdoc(function) or "").partition("Args:\n")[2].partition("\n\n")[0]
    meanings = dict(re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", arguments_section, re.MULTILINE))
    return {
        name: Option(
            name,
            Any if parameter.annotation is parameter.empty else parameter.annotation,
            _default_of(parameter),
            " ".join(meanings.get(name, "").split()),
        )
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }


def _default_of(parameter: inspect.Parameter) -> Any:
    """A number as `conform` would give it. Files would otherwise hold 10 for a default and 10.0 once it is repeated."""
    if type(parameter.default) in (int, float):
        with contextlib.suppress(TypeError):
            return _convert_to_any(parameter.default, parameter.annotation)
    return parameter.default


def takes_any_keyword(function: Callable[..., Any]) -> bool:
    return any(p.kind is p.VAR_KEYWORD for p in inspect.signature(function).parameters.values())


def alternatives(annotation: Any) -> tuple[Any, ...]:
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    return typing.get_args(annotation) if is_union else (annotation,)


def is_path(option: Option) -> bool:
    return os.PathLike[str] in alternatives(option.annotation)


def _describe_type(annotation: Any) -> str:
    words = []
    for kind in alternatives(annotation):
        origin, parts = typing.get_origin(kind) or kind, typing.get_args(kind)
        if origin is Annotated:
            if parts[1] is not UNLISTED:
                words.append(f"{_describe_type(parts[0])} {parts[1].wording}")
        elif origin is Literal:
            words.extend(repr(part) for part in parts)
        else:
            words.append(_WORDING.get(origin) or f"a {getattr(origin, '__name__', origin)}")
    return " or ".join(words)


def conform(name: str, value: Any, annotation: Any) -> Any:
    """Return `value` as its annotation wants it (1e6 becomes an int), or refuse it.

    An option with a `Range` is also held to the limit that goes with its name.
    """
    try:
        value = _convert_to_any(value, annotation)
    except TypeError:
        shown = f"an array of shape {value.shape}" if isinstance(value, np.ndarray) and value.size > 8 else repr(value)
        raise UsageError(f"{name} must be {_describe_type(annotation)}, not {shown}.") from None
    if _has_range(annotation):
        check_option(name, value)
    return value


def _has_range(annotation: Any) -> bool:
    """Only the package's own options have one. A name means nothing in a user's network."""
    return isinstance(annotation, Range) or any(map(_has_range, typing.get_args(annotation)))


def _convert_to_any(value: Any, annotation: Any) -> Any:
    for kind in alternatives(annotation):
        try:
            return _convert(value, kind)
        except (TypeError, OverflowError):  # a whole number may be too large for a float
            continue
    raise TypeError(annotation)


def _convert(value: Any, kind: Any) -> Any:
    origin, parts = typing.get_origin(kind) or kind, typing.get_args(kind)
    is_flag = isinstance(value, bool | np.bool_)
    if origin is Annotated:
        value = _convert(value, parts[0])
        fits = not isinstance(parts[1], Range) or parts[1].holds(value)
    elif origin is Literal:
        fits = any(type(value) is type(part) and value == part for part in parts)
    elif origin is bool:
        if is_flag or (isinstance(value, int) and value in (0, 1)):
            return bool(value)
        fits = False
    elif origin in (int, float):
        is_number = isinstance(value, numbers.Real) and not is_flag and math.isfinite(value)
        if is_number and (origin is float or value == int(value)):
            return origin(value)
        fits = False
    elif origin is collections.abc.Sequence:
        if isinstance(value, list | tuple):
            return [_convert_to_any(item, parts[0]) for item in value] if parts else value
        fits = False
    else:
        fits = origin is Any or not isinstance(origin, type) or isinstance(value, origin)
    if not fits:
        raise TypeError(kind)
    return value


def checked(function: Callable[P, R]) -> Callable[P, R]:
    """Conform each argument of a call to its annotation before the function sees it."""
    signature, options = inspect.signature(function), options_of(function)

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        bound = signature.bind(*args, **kwargs)
        for name, value in bound.arguments.items():
            if name in options:
                bound.arguments[name] = conform(name, value, options[name].annotation)
        return function(*bound.args, **bound.kwargs)

    return call


def is_plain(value: Any) -> bool:
    """Whether JSON can hold `value`."""
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    if isinstance(value, dict):
        return all(isinstance(key, str) and is_plain(item) for key, item in value.items())
    return value is None or isinstance(value, str | int | float)
