"""Checks that the ranks of a run have the same settings, folder and weights. All ranks call them together."""

import contextlib
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from baselines._arguments import PathLike
from baselines._errors import UsageError
from baselines._mpi.communicator import Communicator
from baselines._storage.atomic import check_writable_folder, nearest_existing

_SECONDS_FOR_A_FILE_TO_SHOW = 3  # on the other hosts of a network file system
# Hosts with different processors round differently, and that alone stays far below this.
_RELATIVE_DRIFT, _ABSOLUTE_DRIFT = 1e-4, 1e-5


def check_same_on_all_ranks(communicator: Communicator, settings: Mapping[str, Any]) -> None:
    first, *others = communicator.gather(dict(settings))
    for rank, other in enumerate(others, 1):
        if names := [name for name in first | other if repr(first.get(name)) != repr(other.get(name))]:
            differences = "; ".join(f"{n} is {first.get(n)} on rank 0 and {other.get(n)} on rank {rank}" for n in names)
            raise UsageError(f"The ranks train one model, but {differences}. Give all ranks the same settings.")


def check_shared_folder(communicator: Communicator, folder: PathLike, own_choice: PathLike | None = None) -> None:
    """Refuse rank 0's `folder` unless every rank writes to that same place. Nothing is made or left behind.

    `own_choice` is what this rank was given in its stead, if anything.
    """
    if communicator.size == 1:
        return
    own = Path(own_choice or folder).expanduser().absolute()
    communicator.together(lambda: check_writable_folder(own, "log_path"))
    with contextlib.ExitStack() as cleanup:
        # Rank 0 leaves a file in the part of its path that exists, and the others look for it along their own.
        place = None
        if communicator.is_root:
            parent = nearest_existing(own)
            probe = cleanup.enter_context(tempfile.NamedTemporaryFile(dir=parent, prefix=".probe-"))
            place = own, own.relative_to(parent).parts, Path(probe.name).name
        of_root, missing, probe_name = communicator.broadcast(place)  # type: ignore[misc]
        split = len(own.parts) - len(missing)
        is_shared = own.parts[split:] == missing and _shows_up(Path(*own.parts[:split], probe_name))
        answers = communicator.gather((own, is_shared))
    for rank, (path, is_shared) in enumerate(answers):
        if not is_shared and path != of_root:
            raise UsageError(f"log_path is {of_root} on rank 0 and {path} on rank {rank}. Give all ranks the same.")
        if not is_shared:
            raise UsageError(
                f"The run's folder {path} is not shared: rank {rank} can't see what rank 0 writes there. Each rank "
                "saves its own episodes and checkpoints, so set log_path to a folder that all hosts share."
            )


def differing_weight(communicator: Communicator, weights: Mapping[str, np.ndarray]) -> str | None:
    """Words for the first weight that some rank doesn't share with rank 0."""
    if communicator.size == 1:
        return None
    of_root = communicator.broadcast(weights)
    differing = [
        f"The weight {name} differs between rank 0 and rank {communicator.rank}"
        for name, own in weights.items()
        if not np.allclose(own, of_root[name], _RELATIVE_DRIFT, _ABSOLUTE_DRIFT, equal_nan=True)
    ]
    return next(filter(None, communicator.gather(differing[0] if differing else None)), None)


def _shows_up(file: Path) -> bool:
    deadline = time.monotonic() + _SECONDS_FOR_A_FILE_TO_SHOW
    while not (exists := file.exists()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return exists
