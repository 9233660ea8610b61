"""Going on with a run's stored settings, where the command doesn't give them again."""

import argparse
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from baselines._algorithms import Algorithm, find_algorithm, stored_algorithm
from baselines._cli.folder import chosen_folder
from baselines._envs.user_wrappers import stored_wrappers
from baselines._errors import UsageError
from baselines._flag_values import parse_value
from baselines._flags import DefaultAlgorithm, env_keywords
from baselines._logs.trackers import TRACKERS
from baselines._recipe import EnvRecipe
from baselines._storage.metadata_file import read_metadata, recorded_flags
from baselines._storage.run_folder import METADATA_FILE, has_checkpoint
from baselines._stored_settings import StoredRun, is_storable, stored_recipe, stored_run
from baselines._training.configs import replaced_by
from baselines._training.env_making import recipe_for
from baselines._training.keywords import algorithm_flags, keywords_from_file, revived

_FOR_ONE_CALL = ("resume", "log_path", "play")


def resume_folder(texts: Mapping[str, str], log_path: str | None) -> Path | None:
    """None unless the flags in `texts` ask to resume."""
    if not parse_value("--resume", texts.get("resume", "false"), bool):
        return None
    if not (chosen := chosen_folder(log_path)):
        raise UsageError("--resume needs the run's folder. Give --log_path.")
    return Path(chosen).expanduser()


def stands_alone(folder: Path, given: Mapping[str, Any]) -> bool:
    """Whether a whole command starts its run afresh. With a module, --env is also part of the short command."""
    return _is_whole_command(given) and ":" not in str(given.get("env")) and not has_checkpoint(folder)


def _is_whole_command(given: Mapping[str, Any]) -> bool:
    return "env" in given or "load_path" in given


def run_to_go_on_with(folder: Path, given: Mapping[str, str]) -> StoredRun | None:
    """None where the command stands alone, or the run was begun in Python."""
    metadata = read_metadata(folder)
    if not isinstance(metadata.get("command"), list):
        if not _is_whole_command(given):
            raise UsageError(f"{folder} holds no command to go on with. Check --log_path, or give the whole command.")
        return None
    return None if stands_alone(folder, given) else stored_run(metadata, str(folder / METADATA_FILE))


def keep_algorithm(folder: Path, flags: argparse.Namespace) -> None:
    """A run that was begun in Python has no command, but its algorithm is likelier meant than the default."""
    if isinstance(flags.alg, DefaultAlgorithm) and has_checkpoint(folder) and "algorithm" in read_metadata(folder):
        flags.alg = stored_algorithm(read_metadata(folder)).name


def settle(stored: StoredRun, flags: argparse.Namespace, given: Mapping[str, str]) -> dict[str, Any]:
    """The stored keywords, and the env's recipe. `flags` gets the stored values of those that are not among `given`."""
    if isinstance(flags.alg, DefaultAlgorithm):
        flags.alg = stored_algorithm(stored.algorithm).name
    algorithm, name = find_algorithm(flags.alg), stored.algorithm["algorithm"]
    if algorithm.name != name:
        raise UsageError(f"The run can't be resumed: algorithm was {name} and is now {algorithm.name}.")
    if "env" not in given:
        if stored.env is None:
            raise UsageError("The run's env has keywords that no file can hold. Repeat --env and --env_kwargs.")
        _check_no_module("env", stored.env.withheld_module, stored.env.env_id)
    own_scale = {"reward_scale": None} if "reward_scale" in algorithm.options else {}
    recipe = recipe_for(env_keywords(flags) | own_scale, stored.env, algorithm)
    of_flags = {
        "seed": stored.seed,
        "num_timesteps": stored.total_timesteps,
        "num_env": stored.num_env,
        "normalize": stored.normalize,
        "network": stored.network,
        "save_video_interval": stored.video_interval,
        "save_video_length": stored.video_length,
    }
    replaced = replaced_by(given, algorithm)
    vars(flags).update({name: value for name, value in of_flags.items() if name not in replaced})
    values = revived({name: value for name, value in stored.values.items() if name not in replaced})
    keywords = keywords_from_file(values, algorithm, flags.network)
    if stored.eval_env is not None and "eval_env" not in given:
        is_training_env = stored.env is not None and stored.eval_env == stored.env.env_id
        if not is_training_env:
            _check_no_module("eval_env", stored.eval_module, stored.eval_env)
        keywords["eval_env"] = recipe.env_id if is_training_env else stored.eval_env
    elif stored.eval_env is None:  # either of these alone switches evaluation on
        keywords = {name: value for name, value in keywords.items() if name not in ("eval_interval", "eval_episodes")}
    return keywords | {"env": recipe, "preset": False}


def command_record(stored: StoredRun | None, given: Mapping[str, str], algorithm: Algorithm) -> list[str]:
    """The flags that belong to the run, as metadata.json shows them."""
    replaced = replaced_by(given, algorithm) if stored else ()
    earlier = recorded_flags(stored.command if stored else ())
    flags = {name: text for name, text in earlier.items() if name not in replaced} | dict(given)
    return [f"--{name}={text}" for name, text in flags.items() if name not in _FOR_ONE_CALL]


def flags_to_repeat(algorithm: Algorithm, env: EnvRecipe, given: Mapping[str, str]) -> list[str]:
    """Those of this command that a resume won't take from the run's files."""
    recipe = stored_recipe(env.get_state(), "")
    is_needed = {name: not is_storable(option) for name, option in algorithm_flags(algorithm).items()} | {
        "alg": not algorithm.is_ours,
        "save_path": True,
        "env": recipe is None or bool(recipe.withheld_module),
        "env_kwargs": recipe is None or bool(recipe.withheld_kwargs),
        "eval_env": ":" in given.get("eval_env", ""),
        "log_format": any(name in given.get("log_format", "") for name in TRACKERS),
    }
    flags = [f"--{name}={text}" for name, text in given.items() if is_needed.get(name)]
    wrappers = stored_wrappers(wrapper.text for wrapper in env.wrappers)
    return flags + [f"--wrapper={x.text}" for x in wrappers if not all(other.function for other in wrappers)]


def notice(folder: Path, stored: StoredRun, given: Mapping[str, str]) -> str:
    earlier = recorded_flags(stored.command)
    unused = [f"--{name}" for name in ("save_path", "checkpoint_path") if name in earlier and name not in given]
    advice = f" Repeat {' and '.join(unused)} to write there again: a file never chooses a path." if unused else ""
    kept = stored.values.get("log_format") or ()
    lost = [name for name in TRACKERS if name in earlier.get("log_format", "") and name not in kept]
    if lost and "log_format" not in given:
        advice += f" Repeat --log_format to go on in {' and '.join(lost)}: a file never chooses where data is sent."
    how = "Going on" if has_checkpoint(folder) else "There is no checkpoint. Starting"
    return f"{how} with the settings in {folder / METADATA_FILE}.{advice}"


def _check_no_module(flag: str, module: str, env_id: str) -> None:
    if module:
        repeated = shlex.quote(f"--{flag}={module}:{env_id}")
        raise UsageError(f"A module that a file names is never imported. Repeat {repeated} to resume.")
