"""The processes of a sweep or a study, with or without an MPI launcher."""

import contextlib
import functools
import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from baselines._algorithms import ALGORITHMS, find_algorithm
from baselines._arguments import Count
from baselines._cli import train
from baselines._errors import UsageError
from baselines._flag_values import parse_value
from baselines._mpi.communicator import Communicator
from baselines._mpi.launcher import usable_cores
from baselines._sweep.ranks import all_ranks
from baselines._sweep.runner import JobsFailedError
from baselines._sweep.workers import Children, Helper, Workers
from baselines._tensor.quick_import import claim_process, owns_process
from baselines._training.agreement import check_shared_folder
from baselines._training.signals import StopRequests

T = TypeVar("T")


@dataclass(frozen=True)
class Pool:
    workers: Workers
    at_once: int
    requests: StopRequests

    def should_stop(self) -> bool:
        return self.requests.received is not None


def with_pool(
    lead: Callable[[Pool], T],
    algs: Sequence[str],
    jobs: str | None,
    root: Path | None,
    prepare: Callable[[], object] = tuple,
) -> T:
    """Call `lead`, under a launcher only on rank 0. All ranks get its result or its refusal, and must share `root`."""
    ranks, requests = Communicator(), StopRequests()
    at_once = None if jobs is None else parse_value("--jobs", jobs, Count)
    children = Children(functools.partial(_preload, algs), prepare)
    with contextlib.closing(children if owns_process() and ranks.size == 1 else Helper(children)) as own:
        if ranks.size == 1:
            return lead(Pool(own, at_once or usable_cores(), requests))
        if at_once and at_once > ranks.size:
            raise UsageError(f"Each rank runs one job at a time. Leave out --jobs, or start {at_once} ranks.")
        if root is not None:
            check_shared_folder(ranks, root)
        outcome: Any = None, None
        with requests.listening():
            with all_ranks(ranks.comm, own, requests) as workers:
                try:
                    outcome = workers and lead(Pool(workers, at_once or ranks.size, requests)), None
                except (UsageError, JobsFailedError, KeyboardInterrupt) as error:
                    outcome = None, error
                except SystemExit as request:
                    outcome = None, SystemExit(request.code)
            result, fault = ranks.broadcast(outcome)
        if fault is not None:
            raise fault
        return result


def _preload(algs: Sequence[str]) -> None:
    claim_process()
    for alg in algs:
        find_algorithm(alg)
        if alg in ALGORITHMS:
            importlib.import_module(f"baselines.{alg}.{alg}")


def train_job(arguments: list[str]) -> None:
    claim_process()  # a job that is no fork has yet to import TensorFlow
    train.main(arguments)
