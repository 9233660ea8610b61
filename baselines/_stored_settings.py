"""The one place where the values in a model or in metadata.json become settings.

Such files come from other people and other folders. So what they hold can neither name a module to import nor choose
a path to write: those values are withheld, until the user gives them again.
"""

import contextlib
import dataclasses
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from baselines._arguments import Count, Natural, Option, Seed, conform, is_path
from baselines._envs.user_wrappers import stored_wrappers
from baselines._errors import UsageError
from baselines._logs.formats import storable_formats
from baselines._recipe import EnvRecipe
from baselines._storage.stored_text import may_name_path_or_module

_PATHS_TO_READ = ("load_path", "expert_path", "encoder_path", "demo_file", "data")
_IMPORTING = ("eval_env", "cost_fn")
_ENV_PATHS_TO_READ = ("xml_file",)
_RECORDING = "record"  # stable-retro then writes films of its games, by default into the working folder


@dataclass(frozen=True)
class StoredRun:
    """What a run's metadata.json says, for the command that resumes it."""

    algorithm: dict[str, Any]
    """Its name, and for one that isn't ours its module, which is only to be shown."""
    env: EnvRecipe | None
    num_env: int
    normalize: bool
    seed: int
    total_timesteps: int
    network: str
    video_interval: int
    video_length: int
    eval_env: str | None
    """Without its module."""
    eval_module: str
    values: dict[str, Any]
    """Of the algorithm, its network and the run, for `stored_keywords`."""
    command: list[str]
    """Only a record, to be shown and compared."""


def stored_run(metadata: Mapping[str, Any], file_name: str) -> StoredRun:
    with _refusing_damage(file_name):
        arguments, options = dict(metadata["arguments"]), dict(metadata["options"])
        if options.get("log_format") is not None:
            options["log_format"] = storable_formats(conform("log_format", options["log_format"], Sequence[str]))
        eval_module, _, eval_env = (options.pop("eval_env") or "").rpartition(":")
        video = metadata.get("video") or {"interval": 0, "length": 200}
        return StoredRun(
            algorithm={
                "algorithm": conform("algorithm", metadata["algorithm"], str),
                "module": conform("module", metadata.get("module"), str | None),
                "path": file_name,
            },
            env=stored_recipe(metadata["env"], file_name),
            num_env=conform("num_env", metadata["num_envs"], Count),
            normalize=metadata["normalize"] is not None,
            seed=conform("seed", metadata["seed"], Seed),
            total_timesteps=conform("total_timesteps", arguments.pop("total_timesteps") or 0, Natural),
            network=conform("network", arguments.pop("network"), str),
            video_interval=conform("save_video_interval", video["interval"], Natural),
            video_length=conform("save_video_length", video["length"], Count),
            eval_env=eval_env or None,
            eval_module=eval_module,
            values={**arguments.pop("network_kwargs"), **arguments, **options},
            command=[str(flag) for flag in metadata["command"]],
        )


def stored_recipe(state: Any, file_name: str) -> EnvRecipe | None:
    """The recipe that `EnvRecipe.get_state` stored."""
    if state is None:
        return None
    with _refusing_damage(file_name):
        kinds = {field.name: field.type for field in dataclasses.fields(EnvRecipe)}
        values = {name: conform(name, value, kinds[name]) for name, value in state.items() if name != "wrappers"}
        recipe = EnvRecipe(**values, wrappers=stored_wrappers(conform("wrappers", state.get("wrappers", []), list)))
    module, _, env_id = recipe.env_id.rpartition(":")
    withheld = withheld_env_kwargs(recipe.env_kwargs)
    env_kwargs = {name: value for name, value in recipe.env_kwargs.items() if name not in withheld}
    return dataclasses.replace(
        recipe, env_id=env_id, env_kwargs=env_kwargs, withheld_module=module, withheld_kwargs=withheld
    )


def withheld_env_kwargs(env_kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """Those that may name a path or a module."""
    return {
        name: value
        for name, value in env_kwargs.items()
        if (name == _RECORDING and value) or (name not in _ENV_PATHS_TO_READ and _holds_a_name(name, value))
    }


def stored_keywords(values: Mapping[str, Any], options: Mapping[str, Option]) -> dict[str, Any]:
    """Those of `values` that are among `options`, and that a file may choose."""
    return {name: value for name, value in values.items() if name in options and is_storable(options[name])}


def is_storable(option: Option) -> bool:
    """Any option of the type path counts as one to write, unless it is known to be read only."""
    return option.name not in _IMPORTING and (not is_path(option) or option.name in _PATHS_TO_READ)


def _holds_a_name(key: str, value: Any) -> bool:
    if isinstance(value, dict):
        return any(_holds_a_name("", name) or _holds_a_name(str(name), item) for name, item in value.items())
    if isinstance(value, list | tuple):
        return any(_holds_a_name(key, item) for item in value)
    return isinstance(value, str) and (may_name_path_or_module(key, value) or os.path.lexists(value))


@contextlib.contextmanager
def _refusing_damage(file_name: str) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        cause = f"{error} is missing or unknown." if isinstance(error, KeyError) else str(error).rstrip(".") + "."
        raise UsageError(f"The settings in {file_name} are damaged: {cause} Use another copy.") from error
