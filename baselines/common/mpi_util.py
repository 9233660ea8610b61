"""Helpers for programs that run under `mpiexec`. With `comm=None` they use all ranks, or this process."""

import os
import shutil
import subprocess
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from baselines._arguments import PathLike
from baselines._errors import UsageError
from baselines._mpi.communicator import Communicator
from baselines._mpi.launcher import gather_on_host
from baselines._storage.atomic import replacing

__all__ = [
    "dict_gather",
    "get_local_rank_size",
    "gpu_count",
    "mpi_weighted_mean",
    "setup_mpi_gpus",
    "share_file",
    "sync_from_root",
]


def sync_from_root(variables: Iterable[Any], comm: Any = None) -> None:
    """Give TensorFlow or Keras variables the values that they have on rank 0."""
    communicator, variables = Communicator(comm), list(variables)
    if communicator.size > 1:
        values = communicator.broadcast([variable.numpy() for variable in variables] if communicator.is_root else [])
        for variable, value in zip(variables, values, strict=True):
            variable.assign(value)


def gpu_count() -> int:
    """The number of NVIDIA GPUs on this host."""
    if shutil.which("nvidia-smi") is None:
        return 0
    listing = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, text=True, check=False)
    return sum(line.startswith("GPU ") for line in listing.stdout.splitlines())


def setup_mpi_gpus() -> None:
    """Show each rank one GPU, unless CUDA_VISIBLE_DEVICES is set. Call it before importing TensorFlow."""
    local_rank, _ = get_local_rank_size(None)
    os.environ.setdefault("CUDA_VISIBLE_DEVICES", str(local_rank % (gpu_count() or local_rank + 1)))


def get_local_rank_size(comm: Any) -> tuple[int, int]:
    """This process's rank among those on its host, and their number."""
    communicator = Communicator(comm)
    if communicator.size == 1:
        return 0, 1
    index, on_host = gather_on_host(communicator.comm, None)
    return index, len(on_host)


def share_file(comm: Any, path: PathLike) -> None:
    """Copy a file from rank 0 to the same path on every other host."""
    communicator = Communicator(comm)
    local_rank, _ = get_local_rank_size(comm)
    content = communicator.broadcast(Path(path).read_bytes() if communicator.is_root else b"")
    if local_rank == 0 and not communicator.is_root:
        with replacing(path) as scratch:
            scratch.write_bytes(content)
    communicator.barrier()


def dict_gather(comm: Any, d: Mapping[str, Any], op: str = "mean", assert_all_have_data: bool = True) -> dict[str, Any]:
    """The "mean" or "sum" over ranks of each value, on every rank."""
    if op not in ("mean", "sum"):
        raise UsageError(f"op must be 'mean' or 'sum', not {op!r}.")
    communicator = Communicator(comm)
    by_key = defaultdict(list)
    for contribution in communicator.gather(dict(d)):
        for key, value in contribution.items():
            by_key[key].append(value)
    for key, values in by_key.items():
        if assert_all_have_data and len(values) < communicator.size:
            raise AssertionError(
                f"Only {len(values)} of {communicator.size} ranks have {key!r}. "
                "Pass assert_all_have_data=False to allow it."
            )
    return {key: getattr(np, op)(values, axis=0) for key, values in by_key.items()}


def mpi_weighted_mean(comm: Any, local_name2valcount: Mapping[str, tuple[Any, float]]) -> dict[str, float]:
    """Means of (value, count) pairs, weighted by count, on rank 0. Other ranks get an empty dict."""
    communicator = Communicator(comm)
    contributions = communicator.gather(dict(local_name2valcount))
    if not communicator.is_root:
        return {}
    sums: dict[str, float] = defaultdict(float)
    counts: dict[str, float] = defaultdict(float)
    for contribution in contributions:
        for name, (value, count) in contribution.items():
            try:
                weighted = float(value) * count if count else 0.0
            except (TypeError, ValueError):
                warnings.warn(f"{name}={value!r} is not a number, so it has no mean.", stacklevel=2)
                continue
            sums[name] += weighted
            counts[name] += count
    return {name: sums[name] / (counts[name] or float("nan")) for name in sums}
