"""This process's place in an MPI job, from MPI once it runs and from the launcher's variables until then.

Only `survey_host` is collective, and only `world` and `launcher_size` may start MPI. So one rank alone can log, or
load a model.
"""

import contextlib
import dataclasses
import functools
import os
import re
import sys
import time
from collections.abc import Iterator, Mapping
from typing import Any

from baselines._errors import NonFiniteError, RanksDivergedError, UsageError, install_hint
from baselines._mpi.resources import Resources, read_resources

_RANK = ("PMI_RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_ID")
_SIZE = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE")
_LOCAL_RANK = ("MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID")
_LOCAL_SIZE = ("MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE")
_SECONDS_FOR_RANK_0 = 5

_PID = os.getpid()
_surveyed: tuple[int, list[Resources]] | None = None
"""This rank's index on its host, and the resources of the host's ranks, its own first."""
_peers: Any = None


def _first_set(names: tuple[str, ...], default: int) -> int:
    return next((int(os.environ[name]) for name in names if name in os.environ), default)


def _running_world() -> Any:
    """`MPI.COMM_WORLD` if this process has started MPI among several ranks, under whatever launcher; else None."""
    mpi = sys.modules.get("mpi4py.MPI")
    is_forked = os.getpid() != _PID  # an env's worker has a copy of its parent's MPI
    if is_forked or mpi is None or not mpi.Is_initialized() or mpi.Is_finalized():
        return None
    return mpi.COMM_WORLD if mpi.COMM_WORLD.size > 1 else None


def _announced_size() -> int:
    """The launcher's count of ranks, or 0 where it gives none."""
    # Slurm's count only means MPI when srun also set up PMIx; plain job steps are separate programs.
    return _first_set((*_SIZE, "SLURM_STEP_NUM_TASKS") if "PMIX_RANK" in os.environ else _SIZE, 0)


def is_launched() -> bool:
    if _running_world() is not None:
        return True
    size = _announced_size()
    return size > 1 if size else any(name in os.environ for name in _RANK)


def without_launcher(variables: Mapping[str, str]) -> dict[str, str]:
    """The environment for a child of a rank that is to be a plain process."""
    return {name: x for name, x in variables.items() if not name.startswith(("PMI_", "PMIX_", "OMPI_", "MPI_LOCAL"))}


def launcher_rank() -> int:
    running = _running_world()
    return _first_set(_RANK, 0) if running is None else running.rank


def launcher_size() -> int:
    return _start().size if is_launched() else 1


def writes_to_terminal() -> bool:
    # Open MPI gives each rank a terminal even when the job's output goes to a file.
    return sys.stdout.isatty() and not is_launched()


def survey_host(comm: Any, needs_memory: bool = True) -> None:
    """Learn from MPI which ranks share this host, and what each may use. All ranks of `comm` must call it."""
    global _surveyed
    if comm is None or comm.Get_size() == 1:
        return
    own = read_resources()
    index, on_host = gather_on_host(comm, own if needs_memory else dataclasses.replace(own, memory={}))
    on_host.insert(0, on_host.pop(index))
    if comm.Get_size() >= launcher_size():
        _surveyed = index, on_host
    elif len(on_host) >= local_size():  # a part of the job can't see the others, which the launcher may know of
        _surveyed = local_rank(), on_host


def gather_on_host(comm: Any, value: Any) -> tuple[int, list[Any]]:
    """This rank's index among those of `comm` on its host, and their values. All ranks of `comm` must call it."""
    from mpi4py import MPI

    host = comm.Split_type(MPI.COMM_TYPE_SHARED)
    try:
        return host.rank, host.allgather(value)
    finally:
        host.Free()


def local_rank() -> int:
    if not is_launched():
        return 0
    return _surveyed[0] if _surveyed else _first_set(_LOCAL_RANK, launcher_rank())


def local_size() -> int:
    """The number of ranks that are known to be on this host."""
    if not is_launched():
        return 1
    return len(_surveyed[1]) if _surveyed else _first_set(_LOCAL_SIZE, _slurm_tasks_on_node())


def _slurm_tasks_on_node() -> int:
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get("SLURM_STEP_TASKS_PER_NODE", ""))  # as in 8(x3),4
    by_node = dict(enumerate(int(tasks) for tasks, nodes in runs for _ in range(int(nodes or 1))))
    return by_node.get(_first_set(("SLURM_NODEID",), 0), 1)


def host_resources() -> tuple[Resources, list[Resources]]:
    """The resources of this rank, and of all on its host. Without a survey, the others are taken to be like it."""
    if _surveyed and is_launched():
        return _surveyed[1][0], _surveyed[1]
    own, ranks = read_resources(), local_size()
    is_bound = len(own.cores) * ranks <= (os.cpu_count() or 1)  # the launcher has divided the cores already
    other = dataclasses.replace(own, cores=frozenset()) if is_bound else own
    return own, [own, *[other] * (ranks - 1)]


def local_learners() -> int:
    """The ranks on this host that divide its memory. Actors and evaluators hold little, and don't count."""
    return local_size() - sum(not rank.memory for rank in host_resources()[1][1:])


def usable_cores() -> int:
    """This process's share of the cores on its host."""
    own, on_host = host_resources()
    return own.share_of_cores(on_host)


def _start_under_open_mpi() -> None:
    """Look at the library before starting it: under this launcher, MPICH aborts with an "internal error"."""
    import mpi4py

    if "mpi4py.MPI" in sys.modules:
        return
    mpi4py.rc(initialize=False, finalize=True)
    from mpi4py import MPI

    if MPI.get_vendor()[0] == "MPICH":
        raise UsageError(
            "This mpiexec is Open MPI's, but mpi4py uses MPICH. Use the mpiexec that the mpi extra put beside "
            f"{sys.executable}, or run pip uninstall mpich to use Open MPI."
        )
    MPI.Init_thread()


def world() -> Any:
    """`MPI.COMM_WORLD` under a launcher, where an uncaught exception now ends the whole job; else None."""
    return (_start() if _peers is None else _peers) if is_launched() else None


@contextlib.contextmanager
def narrowed_to(comm: Any) -> Iterator[None]:
    """Meanwhile `world` gives only these ranks, which have this one's role. The others would never join in."""
    global _peers
    earlier, _peers = _peers, comm
    try:
        yield
    finally:
        _peers = earlier


@functools.cache
def _start() -> Any:
    try:
        if {"OMPI_COMM_WORLD_SIZE", "PMIX_RANK"} <= os.environ.keys():
            _start_under_open_mpi()
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise UsageError(
            f"This process was started by an MPI launcher, but mpi4py could not be loaded ({error}). "
            f"{install_hint('mpi')} To keep your system's own MPI, run pip install mpi4py instead."
        ) from error
    if MPI.COMM_WORLD.size < max(_announced_size(), _first_set(_LOCAL_SIZE, 1), launcher_rank() + 1):
        library = MPI.Get_library_version().splitlines()[0].strip("\0")
        raise UsageError(
            f"The launcher started several ranks, but mpi4py sees {MPI.COMM_WORLD.size}: it uses another MPI "
            f"({' '.join(library.split())}). Use the mpiexec of that MPI, or build mpi4py against yours."
        )
    report = sys.excepthook

    def report_and_abort(kind: type[BaseException], *details: Any) -> None:
        if launcher_rank() > 0 and issubclass(kind, UsageError | NonFiniteError | RanksDivergedError):
            time.sleep(_SECONDS_FOR_RANK_0)  # it usually has the same error, and ends the job once it has shown it
        report(kind, *details)
        abort(1)

    sys.excepthook = report_and_abort
    return MPI.COMM_WORLD


def abort(status: int) -> None:
    """End every rank: the others would wait for this one for ever."""
    sys.stdout.flush()
    sys.stderr.flush()
    time.sleep(0.2)  # the launcher drops output that it has not yet forwarded
    _start().Abort(status)


def abort_at_exit() -> None:
    """When this process ends, end the other ranks too, instead of waiting for them."""
    from mpi4py.run import set_abort_status

    set_abort_status(1)
