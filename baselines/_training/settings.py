"""What decides the course of a run, so that a resume, or another rank, can tell whether it is the same run."""

import contextlib
import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from baselines._algorithms import Algorithm
from baselines._arguments import is_path
from baselines._envs.normalizer import EPSILON
from baselines._errors import UsageError
from baselines._storage.model_file import model_file_in
from baselines._training.going_on import GivenModel
from baselines._training.keywords import SHARED_OPTIONS, network_flags
from baselines._training.metadata import describe, flattened
from baselines._training.options import RunOptions

# These may change at a resume: they don't affect what is learned, or are compared in another form.
_FREE = {
    *(SHARED_OPTIONS.keys() - {"optimizer", "weight_decay", "reward_scale"}),
    *("network_kwargs", "value_network", "critic_keys", "eval_env", "log_interval", "save_interval", "callback"),
}
_NORMALIZER_OF_VERSION_1 = {"normalizer.sparse": False, "normalizer.return_std": 1.0}


def learning_arguments(algorithm: Algorithm, arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if not _is_free(algorithm, name)}


def _is_free(algorithm: Algorithm, name: str) -> bool:
    is_of_policy = name == "normalize_observations" and "value_network" in algorithm.options
    return is_of_policy or name in _FREE or name in algorithm.free or name in algorithm.budgets


def of_run(algorithm: str, options: RunOptions, has_seed: bool) -> dict[str, Any]:
    """What the ranks must have in common before they can look at the run's folder together."""
    names = ("resume", "checkpoint_interval", "bootstrap_time_limits")
    return {"algorithm": algorithm, "seed": "given" if has_seed else None} | {
        name: getattr(options, name) for name in names
    }


def for_all_ranks(algorithm: Algorithm, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """What the ranks of a run must have in common. Each may have its own envs, seed and copies of files."""
    names = ["network", "value_network", "normalize_observations", "critic_keys", "total_timesteps", "load_replay"]
    names += algorithm.budgets
    shared = learning_arguments(algorithm, arguments) | {name: arguments.get(name) for name in names}
    paths = [name for name, option in algorithm.options.items() if is_path(option) and name in shared]
    presence = {name: "given" for name in ("load_path", *paths) if arguments.get(name) is not None}
    return _as_stored({**shared, **arguments["network_kwargs"], **presence})


def to_compare(description: Mapping[str, Any], arguments: Mapping[str, Any], bootstrap: bool) -> dict[str, Any]:
    """From the description in metadata.json and `learning_arguments`."""
    own = {name: description[name] for name in ("algorithm", "seed", "num_envs", "network")}
    env = description["env"] and description["env"] | {"env_id": description["env"]["env_id"].rpartition(":")[2]}
    normalize = description["normalize"]
    others = {"env": env, "normalize": normalize is not None, "bootstrap_time_limits": bootstrap}
    return _as_stored({**arguments, **own, **others, "normalizer": normalize or {}})


def _as_stored(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Flat, and as they come back from a file."""
    return flattened(json.loads(json.dumps(describe(dict(settings)))))


def check_same_algorithm(saved: str, now: str, folder: Path) -> None:
    if saved != now:
        raise UsageError(
            f"The run in {folder} can't be resumed with other settings: algorithm was {saved} and is now {now}. "
            f"Use {saved} to go on, or another log_path."
        )


def differences(names: Iterable[str], earlier: Mapping[str, Any], now: Mapping[str, Any]) -> str:
    return "; ".join(f"{name} was {earlier.get(name)} and is now {now.get(name)}" for name in names)


def check_same_settings(algorithm: Algorithm, saved: Mapping[str, Any], now: Mapping[str, Any], folder: Path) -> None:
    """An option that is newer than the run had its default there. Any other that one side lacks counts as None."""
    options = dict(algorithm.options)
    for role in ("policy", "value"):
        if network := now.get(f"network.{role}.name"):
            options |= {f"network.{role}.options.{name}": option for name, option in network_flags(network).items()}
    defaults = {name: option.default for name, option in options.items() if name in now.keys() - saved.keys()}
    defaults |= {name: x for name, x in _NORMALIZER_OF_VERSION_1.items() if name in now}
    saved = _as_stored(defaults) | {name: value for name, value in saved.items() if name not in algorithm.free}
    names = [name for name in {**saved, **now} if saved.get(name) != now.get(name)]
    names = [name for name in names if (name, now.get(name)) != ("normalizer.epsilon", EPSILON)]
    if "normalize" in names:
        names = [name for name in names if not name.startswith("normalizer.")]
    if names:
        raise UsageError(
            f"The run in {folder} can't be resumed with other settings: {differences(names, saved, now)}. Set them "
            "back, or start a new run from its model with load_path."
        )


def start_checksum(load_path: Any) -> str | None:
    """Of the model that a run starts from, by which a resume knows it under another path. None if there is none."""
    if isinstance(load_path, GivenModel):
        return load_path.checksum
    if load_path is not None:
        file = Path(load_path).expanduser()
        with contextlib.suppress(OSError), open(model_file_in(file) if file.is_dir() else file, "rb") as opened:
            return hashlib.file_digest(opened, "sha256").hexdigest()
    return None


def check_same_start(metadata: Mapping[str, Any], load_path: Any, folder: Path) -> Any:
    """The load_path with which the run began. A resume may leave it out, but can't start from another model."""
    arguments = metadata.get("arguments")
    if not isinstance(arguments, dict):
        return load_path
    earlier = arguments.get("load_path")
    is_named = isinstance(earlier, str) and not isinstance(load_path, GivenModel)
    if load_path is None or (is_named and Path(str(earlier)) == Path(load_path)):
        return earlier if isinstance(earlier, str) else None
    if earlier is None or metadata.get("load_sha256", "") != (start_checksum(load_path) or "unread"):
        raise UsageError(
            f"The run in {folder} can't be resumed with other settings: load_path was {earlier} and is now "
            f"{describe(load_path)}. Leave it out to go on, or start a new run from that model with another log_path."
        )
    return earlier
