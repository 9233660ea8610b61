"""What decides the course of a run, so that a resume, or another rank, can tell whether it is the same run."""

import contextlib
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from baselines._algorithms import ALGORITHMS, algorithm_module
from baselines._arguments import PathLike, options_of
from baselines._envs.normalizer import EPSILON
from baselines._errors import UsageError
from baselines._storage.model_file import model_file_in
from baselines._training.limits import LIMIT_OPTIONS
from baselines._training.metadata import describe
from baselines._training.options import RunOptions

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
_OWN_TO_A_RANK = ("seed", "load_path", "expert_path", "demo_file", "rollout_batch_size")


def learning_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name not in _FREE_ARGUMENTS}


def for_all_ranks(algorithm: str, arguments: Mapping[str, Any], options: RunOptions) -> dict[str, Any]:
    """What the ranks of a run must have in common. Each may have its own envs, seed and copies of files."""
    names = ("network", "total_timesteps", "nb_epochs", *LIMIT_OPTIONS)
    shared = learning_arguments(arguments) | {name: arguments.get(name) for name in names}
    presence = {name: "given" for name in _OWN_TO_A_RANK if arguments.get(name) is not None}
    of_run = {name: getattr(options, name) for name in ("resume", "checkpoint_interval", "bootstrap_time_limits")}
    return _flatten({"algorithm": algorithm, **shared, **arguments.get("network_kwargs", {}), **presence, **of_run})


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
    """An option that is newer than the run had its default there. Any other that one side lacks counts as None."""
    saved = {**_defaults_of(now["algorithm"], now.keys() - saved.keys()), **saved}
    names = [name for name in {**saved, **now} if saved.get(name) != now.get(name)]
    names = [name for name in names if (name, now.get(name)) != ("normalizer.epsilon", EPSILON)]
    if "normalize" in names:
        names = [name for name in names if not name.startswith("normalizer.")]
    if names:
        differences = "; ".join(f"{name} was {saved.get(name)} and is now {now.get(name)}" for name in names)
        raise UsageError(
            f"The run in {folder} can't be resumed with other settings: {differences}. Set them back, or start a "
            "new run from its model with load_path."
        )


def _defaults_of(algorithm: str, names: set[str]) -> dict[str, Any]:
    options = options_of(algorithm_module(algorithm, algorithm).learn) if names and algorithm in ALGORITHMS else {}
    return _flatten({name: option.default for name, option in options.items() if name in names})


def start_checksum(load_path: PathLike | None) -> str | None:
    """Of the model that a run starts from, by which a resume knows it under another path. None if there is none."""
    if load_path is not None:
        file = Path(load_path).expanduser()
        with contextlib.suppress(OSError), open(model_file_in(file) if file.is_dir() else file, "rb") as opened:
            return hashlib.file_digest(opened, "sha256").hexdigest()
    return None


def check_same_start(metadata: Mapping[str, Any], load_path: PathLike | None, folder: Path) -> Any:
    """The load_path with which the run began. A resume may leave it out, but can't start from another model."""
    arguments = metadata.get("arguments")
    if not isinstance(arguments, dict):
        return load_path
    earlier = arguments.get("load_path")
    if load_path is None or (isinstance(earlier, str) and Path(earlier) == Path(load_path)):
        return earlier if isinstance(earlier, str) else None
    if earlier is None or metadata.get("load_sha256", "") != (start_checksum(load_path) or "unread"):
        raise UsageError(
            f"The run in {folder} can't be resumed with other settings: load_path was {earlier} and is now "
            f"{load_path}. Leave it out to go on, or start a new run from that model with another log_path."
        )
    return earlier
