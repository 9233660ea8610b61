"""Reaching an attribute through an env's wrappers, Gymnasium's and old ones alike."""

import inspect
from typing import Any

from baselines._envs.adapter import Adapter
from baselines._errors import UsageError

_MISSING = object()


class MissingAttributeError(UsageError, AttributeError):
    """An env has nothing of that name."""


def missing_attribute(name: str) -> MissingAttributeError:
    return MissingAttributeError(f"Neither the env nor its wrappers have an attribute {name!r}. Check the name.")


def read(name: str, env: Any) -> Any:
    value = getattr(_owner(name, env), name, _MISSING)
    if value is _MISSING:
        raise missing_attribute(name)
    return value


def write(name: str, value: Any, env: Any) -> None:
    setattr(_owner(name, env), name, value)


def call(name: str, args: tuple[Any, ...], kwargs: dict[str, Any], env: Any) -> Any:
    return read(name, env)(*args, **kwargs)


def _owner(name: str, env: Any) -> Any:
    """The outermost layer that has `name` itself, or else the env within them all."""
    while inspect.getattr_static(env, name, _MISSING) is _MISSING:
        if isinstance(env, Adapter):
            env = env.old_env
        elif getattr(env, "unwrapped", env) is not env and hasattr(env, "env"):
            env = env.env
        else:
            break
    return env
