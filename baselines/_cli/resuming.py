"""Filling in the flags of the run that `--resume` goes on with."""

import json
import os
import shlex
from pathlib import Path

from baselines._errors import UsageError
from baselines._flag_values import parse_unknown_args
from baselines._mpi.launcher import launcher_rank
from baselines._storage.checkpoints import checkpoints_in
from baselines._storage.run_folder import METADATA_FILE, has_checkpoint
from baselines._storage.state_file import DamagedFileError, State
from baselines._training.notices import names_a_module

_FOR_ONE_CALL = ("resume", "log_path", "play")


def lasting_flags(flags: dict[str, str]) -> list[str]:
    """Those that belong to the run, as metadata.json stores them."""
    return [f"--{name}={text}" for name, text in flags.items() if name not in _FOR_ONE_CALL]


def resume_folder(log_path: str | None) -> Path:
    chosen = log_path or os.getenv("OPENAI_LOGDIR")
    if not chosen:
        raise UsageError("--resume needs the run's folder. Give --log_path.")
    return Path(chosen).expanduser()


def stored_flags(folder: Path, given: dict[str, str]) -> list[str]:
    """The run's flags that aren't given again. A whole command, with no checkpoint to go on from, stands alone."""
    is_whole_command = "env" in given or "load_path" in given
    command = _stored_command(folder)
    if command is None and not is_whole_command:
        raise UsageError(f"{folder} holds no command to go on with. Check --log_path, or give the whole command.")
    if command is None or (
        is_whole_command and not has_checkpoint(folder) and not names_a_module(f"--env={given.get('env')}")
    ):
        return []
    stored = lasting_flags({name: text for name, text in parse_unknown_args(command).items() if name not in given})
    for flag in filter(names_a_module, stored):
        raise UsageError(f"A module that a file names is never imported. Repeat {shlex.quote(flag)} to resume.")
    if stored and launcher_rank() == 0:
        print(f"Going on with the run's flags: {shlex.join(stored)}")
    return stored


def checkpoint_model(folder: Path) -> State | None:
    """It stands in for the model of --load_path, which may have changed or gone since the run began."""
    for checkpoint in checkpoints_in(folder):
        try:
            if checkpoint.is_finished:
                return checkpoint.read_model()
        except DamagedFileError:
            continue  # `learn` will report it
    return None


def _stored_command(folder: Path) -> list[str] | None:
    try:
        command = json.loads((folder / METADATA_FILE).read_bytes())["command"]
    except (OSError, ValueError, LookupError, TypeError):
        return None
    return command if isinstance(command, list) and all(isinstance(flag, str) for flag in command) else None
