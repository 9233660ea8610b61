"""The model file. docs/reference/files.md describes its contents."""

import os
from pathlib import Path

from baselines._arguments import PathLike
from baselines._errors import UsageError
from baselines._storage.metadata_file import read_metadata
from baselines._storage.run_folder import CHECKPOINT_RUN_FILE, CHECKPOINTS, MODEL_FILE
from baselines._storage.state_file import State, StateFormat

MODEL_FORMAT = StateFormat("model", version=2)


def model_file_in(folder: Path) -> Path:
    """The final model, or the newest checkpoint's while the run is live or since it was killed."""
    final, checkpoints = folder / MODEL_FILE, sorted((folder / CHECKPOINTS).glob(f"step-*/{CHECKPOINT_RUN_FILE}"))
    if checkpoints:
        metadata = read_metadata(folder)
        if not final.exists() or (metadata and "ended" not in metadata):  # a run that is extended has an older one
            return checkpoints[-1].with_name(MODEL_FILE)
    return final


def read_model(path: PathLike) -> State:
    """Read a model file, or the latest model of a run's folder. Adds `path`, for messages."""
    file = Path(path).expanduser()
    if os.path.isdir(file):
        folder, file = file, model_file_in(file)
        if not file.exists() and read_metadata(folder):
            raise UsageError(
                f"The run in {folder} has saved no model yet. If it is live, wait for its first checkpoint, which "
                "comes after three minutes unless checkpoint_interval is set."
            )
    saved = MODEL_FORMAT.read(file)
    missing = {"algorithm", "env", "network", "weights"} - set(saved)
    if missing:
        raise UsageError(f"{file} lacks {', '.join(sorted(missing))}. Use a file that model.save wrote.")
    return {**saved, "path": str(file)}


def write_model(path: PathLike, state: State) -> None:
    """Write what `Model.get_state` gave as a model file. `read_model` gives further entries back, such as a score."""
    MODEL_FORMAT.write(path, state)
