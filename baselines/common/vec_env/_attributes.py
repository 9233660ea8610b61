"""Reaching an attribute through an env's wrappers, Gymnasium's and old ones alike."""

from typing import Any

from baselines._envs.adapter import owner_of
from baselines._errors import UsageError

_MISSING = object()


class MissingAttributeError(UsageError, AttributeError):
    """An env has nothing of that name."""


def missing_attribute(name: str) -> MissingAttributeError:
    return MissingAttributeError(f"Neither the env nor its wrappers have an attribute {name!r}. Check the name.")


def read(name: str, env: Any) -> Any:
    value = getattr(owner_of(name, env), name, _MISSING)
    if value is _MISSING:
        raise missing_attribute(name)
    return value


def write(name: str, value: Any, env: Any) -> None:
    setattr(owner_of(name, env), name, value)


def call(name: str, args: tuple[Any, ...], kwargs: dict[str, Any], env: Any) -> Any:
    return read(name, env)(*args, **kwargs)
