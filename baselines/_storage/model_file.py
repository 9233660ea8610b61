"""The model file. docs/files.md describes its contents."""

import os
from pathlib import Path

from baselines._arguments import PathLike
from baselines._errors import UsageError
from baselines._storage.run_folder import MODEL_FILE
from baselines._storage.state_file import State, StateFormat

MODEL_FORMAT = StateFormat("model", version=1)


def read_model(path: PathLike) -> State:
    """Read a model file, or the final model of a run's folder. Adds `path`, for messages."""
    file = Path(path).expanduser()
    if os.path.isdir(file):
        file /= MODEL_FILE
    saved = MODEL_FORMAT.read(file)
    missing = {"algorithm", "env", "network", "weights"} - set(saved)
    if missing:
        raise UsageError(f"{file} lacks {', '.join(sorted(missing))}. Use a file that model.save wrote.")
    return {**saved, "path": str(file)}
