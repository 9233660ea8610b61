"""From the names of log formats to open outputs."""

import os
from collections.abc import Callable, Sequence

from baselines._arguments import PathLike
from baselines._errors import UsageError, suggest
from baselines._logs.events import TensorBoardOutputFormat, import_tensorboard
from baselines._logs.trackers import TRACKERS, TrackerOutput, check_installed
from baselines._logs.writers import CSVOutputFormat, HumanOutputFormat, JSONOutputFormat, KVWriter
from baselines._storage.atomic import check_writable_folder

_FORMATS: dict[str, Callable[[str, str], KVWriter]] = {
    "stdout": lambda folder, suffix: HumanOutputFormat(None),
    "log": lambda folder, suffix: HumanOutputFormat(os.path.join(folder, f"log{suffix}.txt")),
    "json": lambda folder, suffix: JSONOutputFormat(os.path.join(folder, f"progress{suffix}.json")),
    "csv": lambda folder, suffix: CSVOutputFormat(os.path.join(folder, f"progress{suffix}.csv")),
    "tensorboard": lambda folder, suffix: TensorBoardOutputFormat(os.path.join(folder, f"tb{suffix}")),
    "wandb": lambda folder, suffix: TrackerOutput("wandb", folder),
    "mlflow": lambda folder, suffix: TrackerOutput("mlflow", folder),
}


def make_output_format(format: str, ev_dir: PathLike, log_suffix: str = "") -> KVWriter:
    check_formats([format])
    os.makedirs(os.path.expanduser(ev_dir), exist_ok=True)
    return _FORMATS[format](os.fspath(ev_dir), log_suffix)


def open_outputs(folder: str, format_strs: Sequence[str] | None, log_suffix: str, rank: int) -> list[KVWriter]:
    """Makes the folder, but only once all the formats are known to be usable."""
    names = chosen_formats(format_strs, rank)
    check_formats(names)
    if names:
        check_writable_folder(folder, "the logger")
    os.makedirs(folder, exist_ok=True)
    suffix = f"{log_suffix}-rank{rank:03d}" if rank else log_suffix
    return [_FORMATS[name](folder, suffix) for name in names]


def chosen_formats(format_strs: Sequence[str] | None, rank: int) -> list[str]:
    if format_strs is None:
        on_root = os.getenv("OPENAI_LOG_FORMAT", "stdout,log,csv")
        format_strs = os.getenv("OPENAI_LOG_FORMAT_MPI", "log") if rank else on_root
    listed = format_strs.split(",") if isinstance(format_strs, str) else format_strs
    names = dict.fromkeys(name.strip() for name in listed if name.strip())
    return [name for name in names if not (rank and name in TRACKERS)]


def storable_formats(names: Sequence[str]) -> list[str]:
    """Those that a stored file may choose: a tracker only if the user's environment says where it sends."""
    return [name for name in names if name not in TRACKERS or any(map(os.getenv, TRACKERS[name].PLACE_VARIABLES))]


def check_formats(names: Sequence[str]) -> None:
    for name in names:
        if name not in _FORMATS:
            raise UsageError(f"There is no log format {name!r}. {suggest(name, _FORMATS)}")
        if name == "tensorboard":
            import_tensorboard()
        elif name in TRACKERS:
            check_installed(name)
