"""How envs, requests and replies cross between a parent and its workers, which don't share a main module."""

import copy
import functools
import io
import pickle
import pkgutil
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import cloudpickle
import gymnasium

from baselines._errors import UsageError


class UnpicklableError(UsageError):
    """Something can't be sent to a worker."""


def pack_request(request: Any) -> bytes:
    """What the main module defines goes by value, because workers never import it."""
    try:
        return cloudpickle.dumps(request)
    except Exception as error:
        raise UnpicklableError(
            f"A function or value can't be sent to a worker process ({error}). Create locks, open files and "
            "connections inside the function that makes the env, or use DummyVecEnv."
        ) from error


def pack_reply(reply: Any) -> bytes:
    try:
        return pickle.dumps(reply, pickle.HIGHEST_PROTOCOL)
    except (pickle.PicklingError, AttributeError):
        buffer = io.BytesIO()
        _ReplyPickler(buffer).dump(reply)
        return buffer.getvalue()


def unpack(message: bytes | bytearray) -> Any:
    return pickle.loads(message)  # noqa: S301  (from a process of our own, over a private channel)


class _ReplyPickler(cloudpickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        # Sent back by value, a class would overwrite the methods of the parent's own with copies.
        if isinstance(obj, type) and obj.__module__ == "__main__":
            return _main_class, (obj.__qualname__, cloudpickle.dumps(obj))
        return super().reducer_override(obj)


def _main_class(name: str, by_value: bytes) -> type:
    try:
        return pkgutil.resolve_name(f"__main__:{name}")
    except (AttributeError, ValueError):
        return unpack(by_value)


def pack_registry() -> dict[str, bytes]:
    """Gymnasium's registry. An entry that can't be sent only fails in a worker that makes that env."""
    packed = {}
    for env_id, registered in gymnasium.registry.items():
        spec = copy.copy(registered)
        try:
            spec.entry_point = _portable(spec.entry_point)
            packed[env_id] = cloudpickle.dumps(spec)
        except Exception as error:
            refusal = functools.partial(_refuse, env_id, str(error))
            packed[env_id] = cloudpickle.dumps(gymnasium.envs.registration.EnvSpec(env_id, refusal))
    return packed


def with_registry(env_fns: Sequence[Callable[[], Any]], packed: dict[str, bytes]) -> list[Callable[[], Any]]:
    """`env_fns`, each of which now finds the parent's registry."""
    specs = {env_id: unpack(spec) for env_id, spec in packed.items()}

    def make(env_fn: Callable[[], Any]) -> Any:
        gymnasium.registry.update(specs)  # each time: a module that an env imports may register its ids anew
        return env_fn()

    warnings.filterwarnings("ignore", ".*Overriding environment")
    return [functools.partial(make, env_fn) for env_fn in env_fns]


def _portable(entry_point: Any) -> Any:
    """A name where a worker can import it, so that it imports only the envs that it makes; else the object."""
    if isinstance(entry_point, str):
        return pkgutil.resolve_name(entry_point) if entry_point.startswith("__main__:") else entry_point
    module, name = getattr(entry_point, "__module__", ""), getattr(entry_point, "__name__", "")
    is_importable = module != "__main__" and getattr(sys.modules.get(module), name, None) is entry_point
    return f"{module}:{name}" if name and is_importable and not module.startswith("gymnasium") else entry_point


def _refuse(env_id: str, cause: str, /, **kwargs: Any) -> NoReturn:
    raise UnpicklableError(
        f"The registration of {env_id} can't be sent to a worker process ({cause}). Register it inside the "
        "function that makes the env, or use DummyVecEnv."
    )
