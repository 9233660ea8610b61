"""Choosing a command's run folder, and telling the user what to do with it next."""

import contextlib
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from baselines import logger
from baselines._arguments import PathLike
from baselines._errors import UsageError
from baselines._mpi.communicator import Communicator
from baselines._mpi.launcher import launcher_rank
from baselines._storage.atomic import check_writable_folder
from baselines._storage.locks import check_no_live_run
from baselines._storage.run_folder import METADATA_FILE


def chosen_folder(log_path: str | None) -> str | None:
    return log_path or os.getenv("OPENAI_LOGDIR")


@contextlib.contextmanager
def _run_folder(log_path: str | None, alg: str, env_id: str) -> Iterator[Path]:
    """The folder, on every rank. One that is made here is removed again if bad input stops the run's start."""
    communicator, chosen = Communicator(), chosen_folder(log_path)
    check_writable_folder(chosen or "runs", "--log_path")
    if chosen:
        check_no_live_run(Path(chosen).expanduser())
    is_ours, folder = False, Path(chosen or "").expanduser()
    if communicator.is_root:
        is_ours = not chosen or not folder.exists()
        folder = folder if chosen else _new_folder(alg, env_id)
    folder = communicator.broadcast(folder)
    try:
        yield folder
    except UsageError:
        if is_ours and not (folder / METADATA_FILE).exists():
            shutil.rmtree(folder, ignore_errors=True)
        raise


@contextlib.contextmanager
def logging_to_run_folder(log_path: str | None, alg: str, env_id: str, has_formats: bool) -> Iterator[Path]:
    formats = ["stdout"] if has_formats else None  # the run opens those of log_format
    with (
        _run_folder(log_path, alg, env_id) as folder,
        logger.scoped_configure(folder, [] if launcher_rank() else formats),
    ):
        yield folder


def as_argument(path: PathLike) -> str:
    """A path that starts with a dash would be taken for a flag."""
    return re.sub("^-", "./-", os.fspath(path))


def print_next_steps(folder: PathLike, commands: Sequence[Sequence[str]]) -> None:
    lines = "\n       ".join(shlex.join(["baselines", *command]) for command in commands)
    print(f"Logs:  {folder}\nNext:  {lines}", flush=True)


def _new_folder(alg: str, env_id: str) -> Path:
    # Plots group the runs whose names differ only in the final number.
    name = re.sub(r"[^\w.-]", "_", f"{alg}-{env_id.rpartition(':')[2]}")
    number = int(datetime.now().strftime("%Y%m%d%H%M%S"))
    while True:
        try:
            (folder := Path("runs", f"{name}-{number}")).mkdir(parents=True)
            return folder
        except FileExistsError:
            number += 1
