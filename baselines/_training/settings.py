"""What decides the course of a run, so that a resume can tell whether it is the same run."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from baselines._errors import UsageError
from baselines._training.metadata import describe

# These may change at a resume: they don't affect what is learned, or are compared in another form.
_FREE_ARGUMENTS = {
    *("env", "network", "network_kwargs", "options", "comm", "load_path", "total_timesteps", "seed"),
    *("eval_env", "log_interval", "save_interval", "init_fn", "update_fn", "callback", "mpi_rank_weight"),
    *(
        "max_iters",
        "max_episodes",
        "max_seconds",
        "nprocs",
        "is_async",
        "scope",
        "nb_epochs",
        "nb_eval_steps",
        "print_freq",
    ),
    *("checkpoint_path", "render", "render_eval", "save_path", "policy_save_interval"),
}


def learning_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name not in _FREE_ARGUMENTS}


def to_compare(description: Mapping[str, Any], arguments: Mapping[str, Any], bootstrap: bool) -> dict[str, Any]:
    """From `describe_run` and `learning_arguments`."""
    own = {name: description[name] for name in ("algorithm", "seed", "num_envs", "network")}
    env = description["env"] and description["env"] | {"env_id": description["env"]["env_id"].rpartition(":")[2]}
    normalize = description["normalize"]
    others = {"env": env, "normalize": normalize is not None, "bootstrap_time_limits": bootstrap}
    return _flatten({**arguments, **own, **others, "normalizer": normalize or {}})


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under dotted names, as they come back from a file."""
    flat: dict[str, Any] = {}
    for name, value in json.loads(json.dumps(describe(dict(settings)))).items():
        flat |= _flatten(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


def check_same_settings(saved: Mapping[str, Any], now: Mapping[str, Any], folder: Path) -> None:
    """An option that only one side knows counts as None on the other."""
    names = [name for name in {**saved, **now} if saved.get(name) != now.get(name)]
    if "normalize" in names:
        names = [name for name in names if not name.startswith("normalizer.")]
    if names:
        differences = "; ".join(f"{name} was {saved.get(name)} and is now {now.get(name)}" for name in names)
        raise UsageError(
            f"The run in {folder} can't be resumed with other settings: {differences}. Set them back, or start a "
            "new run from its model with load_path."
        )
