"""metadata.json: what it takes to repeat a run."""

import contextlib
import functools
import importlib.metadata
import os
import platform
from collections.abc import Mapping
from typing import Any

import baselines
from baselines._envs.normalizer import settings_in
from baselines._logs.cells import plain_value
from baselines._training.options import RunOptions
from baselines._training.training_env import TrainingEnv

_PACKAGES = ("tensorflow", "keras", "gymnasium", "numpy", "mujoco", "dm-control", "ale-py", "stable-retro", "mpi4py")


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
    return getattr(value, "source", None) or f"<{getattr(value, '__name__', type(value).__name__)}>"


def describe_run(
    algorithm: str, arguments: Mapping[str, Any], options: RunOptions, seed: int, env: TrainingEnv, model: Any
) -> dict[str, Any]:
    recipe, run_options = model._interface.recipe, dict(vars(options))
    command = run_options.pop("command", None)
    return {
        "algorithm": algorithm,
        "env": recipe and recipe.get_state(),
        "num_envs": env.venv.num_envs,
        "normalize": env.normalizer and settings_in(env.normalizer._get_statistics()),
        "ranks": env.communicator.size,
        "seed": seed,
        "command": command and command.flags,
        "video": command and command.video,
        "arguments": {name: value for name, value in arguments.items() if name not in ("env", "options")},
        "network": model._network_description,
        "options": run_options,
    }


@functools.cache
def versions() -> dict[str, str]:
    versions = {"baselines": baselines.__version__, "python": platform.python_version()}
    for package in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    return versions
