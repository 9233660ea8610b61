"""Start the running script again under `mpiexec`."""

import os
import shutil
import subprocess
import sys
import sysconfig

from baselines._errors import UsageError, install_hint
from baselines._mpi.launcher import is_launched, world

__all__ = ["mpi_fork"]


def mpi_fork(n: int, bind_to_core: bool = False) -> str:
    """Run this program on `n` ranks.

    Returns "child" in each rank, or at once if `n` is 1 or less. The first process gets "parent" when the
    ranks have ended, and should exit; it raises `CalledProcessError` if they failed.
    """
    if n <= 1 or is_launched():
        world()
        return "child"
    # The mpiexec beside this Python belongs to the MPI that mpi4py will load.
    mpiexec = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or shutil.which("mpiexec")
    if mpiexec is None:
        raise UsageError(f"mpi_fork needs mpiexec, which was not found. {install_hint('mpi')}")
    binding = ["-bind-to", "core"] if bind_to_core else []
    one_thread = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    command = [mpiexec, "-n", str(n), *binding, sys.executable, *sys.orig_argv[1:]]
    subprocess.run(command, env={**one_thread, **os.environ}, check=True)
    return "parent"
