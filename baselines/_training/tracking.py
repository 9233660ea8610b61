"""What TensorBoard and the trackers get of a run besides its rows."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from baselines._config import read_config, write_config
from baselines._logs.redaction import redacted
from baselines._storage.model_file import MODEL_FORMAT
from baselines._storage.run_folder import CONFIG_FILE, MODEL_FILE
from baselines._storage.state_file import State
from baselines._training.metadata import describe, flattened

_OPTIONS = ("eval_env", "eval_interval", "eval_episodes", "target_return", "bootstrap_time_limits")


def tracked_settings(description: Mapping[str, Any]) -> dict[str, Any]:
    """From what metadata.json says: flat, named like the flags, and without secrets."""
    arguments, recipe = dict(description["arguments"]), dict(description["env"] or {})
    settings = {"alg": description["algorithm"], "env": recipe.pop("env_id", None), **recipe}
    settings |= arguments.pop("network_kwargs") | arguments | {name: description["options"][name] for name in _OPTIONS}
    settings |= {"seed": description["seed"], "num_env": description["num_envs"], "ranks": description["ranks"]}
    flat = flattened(redacted(describe(settings | {"normalize": description["normalize"] is not None})))
    return {name: json.dumps(x) if isinstance(x, list) else x for name, x in flat.items() if x is not None}


def copy_attachments(folder: Path, target: Path) -> list[Path]:
    """The run's model and config. Both hold the keywords of its env and network, and so maybe credentials."""
    model = MODEL_FORMAT.read(folder / MODEL_FILE)
    _hide_secrets(model)
    MODEL_FORMAT.write(target / MODEL_FILE, model)
    if (file := folder / CONFIG_FILE).is_file():
        config = read_config(file)
        if redacted(config) == config:
            shutil.copyfile(file, target / CONFIG_FILE)
        else:
            write_config(target / CONFIG_FILE, redacted(config), "What may be secret is left out. Fill in each '...'.")
    return sorted(target.iterdir())


def _hide_secrets(model: State) -> None:
    for recipe in filter(None, map(model["env"].get, ("recipe", "wrapping"))):
        if "wrappers" in recipe:  # <Name> stands for one that whoever loads the model has to give
            recipe["wrappers"] = [x if redacted(x) == x else f"<{x.partition('(')[0]}>" for x in recipe["wrappers"]]
        recipe.update(redacted(recipe))
    model["network"] = redacted(model["network"])
    for member in model.get("members", ()):  # a frozen one still has the env on which it was trained
        member["options"] = redacted(member["options"])
        if member["model"]:
            _hide_secrets(member["model"])
