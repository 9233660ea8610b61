"""What an env is made of: its layers, their attributes, and which kinds of value are state."""

import collections
import datetime
import decimal
import enum
import fractions
import functools
import inspect
import os
import random
import re
import struct
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import gymnasium
import numpy as np

from baselines._envs.adapter import Adapter
from baselines._storage.stored_text import may_name_path_or_module

SCALARS = frozenset({type(None), bool, int, float})
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
VALUES: dict[type, tuple[Callable[[Any], list[Any]], Callable[..., Any]]] = {
    complex: (lambda value: [value.real, value.imag], complex),
    range: (lambda value: [value.start, value.stop, value.step], range),
    decimal.Decimal: (lambda value: [str(value)], decimal.Decimal),
    fractions.Fraction: (lambda value: [value.numerator, value.denominator], fractions.Fraction),
    datetime.date: (lambda value: [value.isoformat()], datetime.date.fromisoformat),
    datetime.datetime: (lambda value: [value.isoformat()], datetime.datetime.fromisoformat),
    datetime.timedelta: (lambda value: [value.days, value.seconds, value.microseconds], datetime.timedelta),
}
"""For each type of immutable value, how to take it apart and how to build it."""


_Answer = TypeVar("_Answer")


def _once_per_class(function: Callable[[type], _Answer]) -> Callable[[type], _Answer]:
    return functools.lru_cache(maxsize=1024)(function)


def _packages(names: str) -> re.Pattern[str]:
    return re.compile(rf"({'|'.join(map(re.escape, names.split()))})(\.|$)")


_HARMLESS = _packages(
    "_thread threading concurrent multiprocessing.synchronize logging tempfile weakref re _csv.writer csv.DictWriter "
    "builtins.module numpy.dtype tkinter matplotlib pyglet glfw OpenGL tqdm rich wandb mlflow "
    "tensorboard tensorboardX torch.utils.tensorboard mpi4py pygame.surface pygame.time pygame.font pygame.mixer "
    "pygame.freetype pygame._freetype "
    "pygame.window mujoco.viewer mujoco.renderer mujoco.rendering gymnasium.envs.mujoco.mujoco_rendering "
    "gymnasium.envs.registration gymnasium.wrappers.rendering baselines.logger baselines._logs baselines._tensor "
    "baselines.bench.monitor.ResultsWriter baselines._envs.drawing baselines._envs.video baselines._recipe "
    "baselines.common.vec_env._episode_record baselines.common.vec_env.dummy_vec_env baselines.common.vec_env._pool "
    "baselines._networks baselines.common.vec_env._shared_batch baselines._envs.slips"
)
_SIMULATORS = _packages(
    "mujoco Box2D ale_py._ale_py stable_retro._retro stable_retro.data dm_control.mujoco dm_control.mjcf "
    "dm_control.composer dm_control.rl.control.Physics pygame.sprite"
)
_REMOTE = _packages("multiprocessing subprocess socket")
_WHOLE = _packages("pandas polars xarray numpy torch tensorflow keras jax")
_PLAIN_BASES = _packages(
    "builtins.object abc collections.abc collections.UserDict collections.UserList typing argparse "
    "types.SimpleNamespace"
)
_COMPILED_FUNCTIONS = ("cython_function_or_method", "_ArrayFunctionDispatcher", "_lru_cache_wrapper", "CPUDispatcher")
CONTAINERS = {
    list: "list",
    collections.deque: "list",
    set: "set",
    dict: "dict",
    collections.OrderedDict: "dict",
    collections.defaultdict: "dict",
    collections.Counter: "dict",
}

_NOT_STATE = frozenset(
    [
        "spec",
        "_cached_spec",
        "metadata",
        "render_mode",
        "_saved_kwargs",
        "_ezpickle_args",
        "_ezpickle_kwargs",
        "_abc_impl",
        "tstart",
    ]
)
_OF_MONITOR = frozenset({"episode_rewards", "episode_lengths", "episode_times"})
_OF_SPACE = ("_np_random", "spaces", "feature_space")
_OF_THIS_PROCESS = re.compile(
    r"(^|_)(fd|pid|port|handle|client_?id|physics_?client(_?id)?|host|url|command|cmd|api_?key|secret|password)$", re.I
)


@_once_per_class
def kind_of(cls: type) -> str:
    """How the instances of a class are treated.

    "harmless" ones hold no state of the task. A "simulator" is brought back by a replay. "pinned" ones are never
    taken from a file. "opaque" ones can only be compared, and "remote" ones not even that. The rest are restored.
    """
    names = [f"{base.__module__}.{base.__qualname__}" for base in cls.__mro__]
    if cls in SCALARS or cls in (str, bytes, bytearray):
        return "scalar" if cls in SCALARS else "text"
    for kind, packages in (("harmless", _HARMLESS), ("simulator", _SIMULATORS), ("remote", _REMOTE)):
        if any(map(packages.match, names)):
            return kind
    routines = (types.FunctionType, types.MethodType, types.BuiltinFunctionType, functools.partial, np.ufunc)
    if issubclass(cls, (*routines, type, os.PathLike)) or cls.__name__ in _COMPILED_FUNCTIONS:
        return "pinned"
    if issubclass(cls, enum.Enum):
        return "enum"
    if cls in (np.ndarray, np.memmap) or issubclass(cls, np.generic):
        return "number" if issubclass(cls, np.generic) else "array"
    if cls in GENERATORS or cls in VALUES:
        return "value" if cls in VALUES else "generator"
    if cls in (tuple, frozenset) or (issubclass(cls, tuple) and hasattr(cls, "_make")):
        return "tuple"
    if cls in CONTAINERS:
        return CONTAINERS[cls]
    bases = [base for base, name in zip(cls.__mro__, names, strict=True) if not _PLAIN_BASES.match(name)]
    return "object" if all(map(_is_written_plainly, bases)) else "opaque"


def _is_written_plainly(cls: type) -> bool:
    """Whether all that an instance holds is in its attributes, with no native fields."""
    if _WHOLE.match(cls.__module__) or cls.__module__.partition(".")[0] in sys.stdlib_module_names:
        return False
    slots = sum(
        isinstance(member, types.MemberDescriptorType) for base in cls.__mro__ for member in vars(base).values()
    )
    pointers = slots + (cls.__dictoffset__ > 0) + (cls.__weakrefoffset__ > 0)
    return cls.__basicsize__ <= object.__basicsize__ + pointers * struct.calcsize("P")


def layers_of(env: Any) -> list[Any]:
    """An env and all that it wraps, from the outside in, through adapters and the wrappers of `gym` or PettingZoo."""
    layers = [env]
    while True:
        own = getattr(env, "__dict__", {})
        inner = own.get("old_env") if isinstance(env, Adapter) else own.get("env", own.get("aec_env"))
        if not hasattr(inner, "step") or any(inner is layer for layer in layers):
            return layers
        layers.append(env := inner)


def members_of(holder: Any) -> dict[str, Any]:
    """An object's attributes, with the mutable ones that it shares through its class. No property is run."""
    slots, shared, ignored = _layout(type(holder))
    own = getattr(holder, "__dict__", {})
    if ignored is None:
        return {name: own[name] for name in _OF_SPACE if name in own}
    members = {name: getattr(type(holder), name) for name in shared} | own
    members.update((name, getattr(holder, name)) for name in slots if hasattr(holder, name))
    for name in ignored & members.keys():
        del members[name]
    return members


@_once_per_class
def _layout(cls: type) -> tuple[list[str], list[str], frozenset[str] | None]:
    found = {name: member for base in reversed(cls.__mro__) for name, member in vars(base).items() if name[:2] != "__"}
    slots = [name for name, member in found.items() if isinstance(member, types.MemberDescriptorType)]
    mutable = (gymnasium.Space, np.ndarray, *GENERATORS, *CONTAINERS)
    shared = [name for name, member in found.items() if isinstance(member, mutable)]
    if issubclass(cls, gymnasium.Space):
        return [], [], None
    ignored = _NOT_STATE if hasattr(cls, "step") else frozenset()
    return slots, shared, ignored | _OF_MONITOR if hasattr(cls, "_get_totals") else ignored


def may_be_set(holder: Any, name: str) -> bool:
    """Whether a file may give `holder` an attribute of this name. It may not hide a method or a property."""
    slots, _, ignored = _layout(type(holder))
    if ignored is None:
        return name in _OF_SPACE
    of_class = inspect.getattr_static(type(holder), name, None)
    is_cache = isinstance(of_class, functools.cached_property)
    is_code = (callable(of_class) or hasattr(of_class, "__get__")) and not is_cache and name not in slots
    return not (is_code or name.startswith("__") or name in ignored)


def has_own_state(layer: Any) -> bool:
    """Whether its class, outside this package, defines `get_state()` and `set_state(state)`."""
    return _has_state_methods(type(layer))


@_once_per_class
def _has_state_methods(cls: type) -> bool:
    try:
        inspect.signature(cls.get_state).bind(None)  # type: ignore[attr-defined]
        inspect.signature(cls.set_state).bind(None, None)  # type: ignore[attr-defined]
    except (AttributeError, TypeError, ValueError):
        return False
    return not is_ours(cls.get_state)  # type: ignore[attr-defined]


def is_ours(definition: Any) -> bool:
    return str(getattr(definition, "__module__", "")).startswith("baselines.")


def is_pinned(name: str, value: Any) -> bool:
    """Whether a value may choose a path, a module, a process or a server. Such a value never comes from a file."""
    if isinstance(value, bytes | bytearray):
        value = value.decode(errors="surrogateescape")
        if not value.isprintable() and ("\0" in value or not may_name_path_or_module(name, "")):
            return False  # binary data
    if isinstance(value, str):
        return may_name_path_or_module(name, value) or names_a_resource(name)
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "SU" and any(is_pinned(name, text) for text in np.unique(value).tolist())
    return type(value) is int and names_a_resource(name)


@functools.lru_cache(maxsize=4096)
def names_a_resource(name: str) -> bool:
    return _OF_THIS_PROCESS.search(name) is not None


def outside_variables(holder: Any, label: str) -> Iterator[tuple[str, Any]]:
    """The numbers and generators that a layer uses, but that live in its class, a module or a closure."""
    functions = [(f"{label}.{name}", value) for name, value in members_of(holder).items() if callable(value)]
    found = [(f"{name}'s generator", getattr(value, "__self__", None)) for name, value in functions]
    held = set(map(id, members_of(holder).values()))
    for name, method in functions:
        helper = getattr(method, "__self__", None)
        if kind_of(type(helper)) == "object" and id(helper) not in held and not hasattr(helper, "step"):
            yield f"the object behind {name}", helper
    for base in type(holder).__mro__:
        if not (is_ours(base) or base.__module__.startswith(("gymnasium.", "builtins", "typing"))):
            of_class = [(f"{label}.{name}", value) for name, value in vars(base).items() if name[:2] != "__"]
            found += [(f"{name} (of the class)", value) for name, value in of_class]
            functions += of_class
    for name, function in functions:
        if isinstance(function, types.FunctionType):
            code = function.__code__
            cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
            used = {key: cell.cell_contents for key, cell in cells if cell != types.CellType()}
            used |= {key: function.__globals__[key] for key in code.co_names if key in function.__globals__}
            found += [(f"the variable {key} in {name}", value) for key, value in used.items()]
    restored_by_run = (np.random.random.__self__, random.random.__self__)  # type: ignore[attr-defined]
    for name, value in found:
        is_state = isinstance(value, (int, float, np.number, Iterator, *GENERATORS)) and not hasattr(value, "write")
        if is_state and not any(value is generator for generator in restored_by_run):
            yield name, value
