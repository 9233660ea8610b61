"""What the MPI launcher says in the environment, and the world communicator under it."""

import functools
import os
import sys
import time
from typing import Any

from baselines._errors import UsageError, install_hint

_RANK = ("PMI_RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK")
_SIZE = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE")
_LOCAL_RANK = ("MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID")
_LOCAL_SIZE = ("MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE")


def _first_set(names: tuple[str, ...], default: int) -> int:
    return next((int(os.environ[name]) for name in names if name in os.environ), default)


def launcher_rank() -> int:
    return _first_set(_RANK, 0)


def launcher_size() -> int:
    # Slurm's count only means MPI when srun also set up PMIx; plain job steps are separate programs.
    slurm_size = _first_set(("SLURM_STEP_NUM_TASKS",), 1) if "PMIX_RANK" in os.environ else 1
    return _first_set(_SIZE, slurm_size)


def is_launched() -> bool:
    return launcher_size() > 1 or launcher_rank() > 0


def writes_to_terminal() -> bool:
    # Open MPI gives each rank a terminal even when the job's output goes to a file.
    return sys.stdout.isatty() and not is_launched()


def local_rank() -> int:
    return _first_set(_LOCAL_RANK, launcher_rank()) if is_launched() else 0


def local_size() -> int:
    """The ranks on this host, or all ranks where the launcher doesn't say."""
    return _first_set(_LOCAL_SIZE, launcher_size())


def usable_cores() -> int:
    """This process's share of the cores on its host."""
    on_host = os.cpu_count() or 1
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else on_host
    ranks_on_host = local_size()
    is_bound = allowed * ranks_on_host <= on_host  # the launcher has divided the cores already
    return max(1, allowed if is_bound else allowed // ranks_on_host)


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


@functools.cache
def world() -> Any:
    """`MPI.COMM_WORLD` under a launcher, where an uncaught exception now ends the whole job; else None."""
    if not is_launched():
        return None
    try:
        if {"OMPI_COMM_WORLD_SIZE", "PMIX_RANK"} <= os.environ.keys():
            _start_under_open_mpi()
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise UsageError(
            f"This process was started by an MPI launcher, but mpi4py could not be loaded ({error}). "
            f"{install_hint('mpi')} To keep your system's own MPI, run pip install mpi4py instead."
        ) from error
    if MPI.COMM_WORLD.size < max(launcher_size(), launcher_rank() + 1):
        library = MPI.Get_library_version().splitlines()[0].strip("\0")
        raise UsageError(
            f"The launcher started several ranks, but mpi4py sees {MPI.COMM_WORLD.size}: it uses another MPI "
            f"({' '.join(library.split())}). Use the mpiexec of that MPI, or build mpi4py against yours."
        )
    report = sys.excepthook

    def report_and_abort(*exception: Any) -> None:
        report(*exception)
        abort(1)

    sys.excepthook = report_and_abort
    return MPI.COMM_WORLD


def abort(status: int) -> None:
    """End every rank: the others would wait for this one for ever."""
    sys.stdout.flush()
    sys.stderr.flush()
    time.sleep(0.2)  # the launcher drops output that it has not yet forwarded
    world().Abort(status)


def abort_at_exit() -> None:
    """When this process ends, end the other ranks too, instead of waiting for them."""
    from mpi4py.run import set_abort_status

    set_abort_status(1)
