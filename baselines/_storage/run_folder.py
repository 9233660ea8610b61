"""Which files in a run's folder are ours, and how old ones make way without being lost."""

import contextlib
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from baselines._storage.locks import is_in_use
from baselines._storage.roster import names_on_rosters

MODEL_FILE = "model.safetensors"
BEST_MODEL_FILE = "best.safetensors"
METADATA_FILE = "metadata.json"
CONFIG_FILE = "config.yaml"
CHECKPOINTS = "checkpoints"
SNAPSHOTS = "snapshots"
PREVIOUS = ".previous"
CHECKPOINT_RUN_FILE = "run.safetensors"

_PLACES = ("*", f"{CHECKPOINTS}/*", f"{SNAPSHOTS}/*", "tb*/*", "videos/*")
_OUR_FILES = re.compile(
    r"(log(-rank\d+)?\.txt|progress(-rank\d+)?\.(csv|json)|[^/]*monitor\.csv|(model|best)\.safetensors"
    r"|checkpoints/(\d{5,}|step-\d+)|snapshots/step-\d+\.safetensors"
    r"|tb(-rank\d+)?/events\.out\.tfevents\..*|videos/vecenv\.video\..*\.mp4)"
)


def has_checkpoint(folder: Path) -> bool:
    return any((folder / CHECKPOINTS).glob(f"step-*/{CHECKPOINT_RUN_FILE}"))


def hidden_from_tensorboard(name: str) -> str:
    """TensorBoard shows every file with tfevents in its name, even in a hidden folder."""
    return name.replace("tfevents", "tf-events")


def set_aside(folder: Path, files: Sequence[Path]) -> Path | None:
    """Move `files` into `folder/.previous/<n>/`, and return that place.

    Log writers set their own file aside one at a time, so the newest n is used again unless a name is taken.
    """
    if not files:
        return None
    names = {file: file.relative_to(folder).with_name(hidden_from_tensorboard(file.name)) for file in files}
    shelf = folder / PREVIOUS
    number = max((int(entry.name) for entry in shelf.glob("*") if entry.name.isdecimal()), default=1)
    if any((shelf / str(number) / name).exists() for name in names.values()):
        number += 1
    for file, name in names.items():
        target = shelf / str(number) / name
        target.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileNotFoundError):  # its writer, in another process, was quicker
            file.rename(target)
    return shelf / str(number)


def set_aside_earlier_run(folder: Path, other_names: Collection[str] = ()) -> Path | None:
    """Clear the folder of what earlier runs wrote. Files that a live writer holds belong to this run."""
    candidates = [file for pattern in _PLACES for file in folder.glob(pattern)]
    named = {METADATA_FILE, CONFIG_FILE, *other_names}
    relative = {file: file.relative_to(folder).as_posix() for file in candidates}
    ours = [file for file, name in relative.items() if name in named or _OUR_FILES.fullmatch(name)]
    listed = names_on_rosters(folder)
    unlisted = [file for file in ours if relative[file] not in listed]
    return set_aside(folder, [file for file in unlisted if file.is_dir() or not is_in_use(file)])
