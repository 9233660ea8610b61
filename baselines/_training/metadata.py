"""metadata.json: what it takes to repeat a run."""

import contextlib
import functools
import importlib.metadata
import os
import platform
from collections.abc import Mapping
from typing import Any

import baselines
from baselines._logs.cells import plain_value

_PACKAGES = (
    "tensorflow",
    "keras",
    "gymnasium",
    "numpy",
    "mujoco",
    "dm-control",
    "ale-py",
    "stable-retro",
    "mpi4py",
    "pettingzoo",
    "mpe2",
)


def describe(value: Any) -> Any:
    """A value as JSON holds it. Objects and functions are named, without addresses that differ between runs."""
    if isinstance(value, dict):
        return {str(key): describe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if hasattr(value, "tolist"):
        return plain_value(value)
    if isinstance(value, functools.partial):
        return {"function": describe(value.func), "keywords": describe(value.keywords)}
    if hasattr(value, "apply_gradients") and not isinstance(value, type):
        # A Keras optimiser, whose own name counts those made so far.
        return describe(value.get_config() | {"name": type(value).__name__})
    return getattr(value, "source", None) or f"<{getattr(value, '__name__', type(value).__name__)}>"


def flattened(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under dotted names."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= flattened(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


@functools.cache
def versions() -> dict[str, str]:
    versions = {"baselines": baselines.__version__, "python": platform.python_version()}
    for package in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    return versions
