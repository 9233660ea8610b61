"""Two real MPI ranks that run one program after another, so that TensorFlow starts once for all of them."""

import atexit
import gc
import json
import os
import runpy
import subprocess
import sys
import time
from pathlib import Path

from tests.shortcuts import QUICKEST_XLA, build_models_quickly
from tests.support import environment, python_command

_idle = []


def run_on_two_ranks(module, cwd=".", arguments=(), **variables):
    """The output of `mpiexec -n 2 python -m module`, if that succeeds and changes no lasting global state."""
    job = _idle.pop() if _idle else _start()
    request = {"module": module, "cwd": str(Path(cwd).absolute()), "variables": environment(**variables)}
    request["arguments"] = list(arguments)
    said = []
    try:
        print(json.dumps(request), file=job.stdin, flush=True)
        for line in job.stdout:
            if line.endswith("both ranks are done\n"):
                _idle.append(job)
                return "".join(said)
            said.append(line)
        raise AssertionError("".join(said))
    finally:
        if job not in _idle:
            job.terminate()


def _start():
    command = python_command("-m", "mpi4py", "-m", "tests.rank_pair", ranks=2)  # an error on one rank ends both
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    job = subprocess.Popen(command, env=environment(XLA_FLAGS=QUICKEST_XLA), text=True, **pipes)
    atexit.register(lambda: job.stdin.closed or job.communicate())
    return job


def _serve():
    from mpi4py import MPI

    from baselines import logger
    from baselines._tensor.quick_import import claim_process

    claim_process()  # which halves the time that the next line takes
    import baselines.kit  # noqa: F401

    build_models_quickly()
    gc.set_threshold(20_000)  # tracing makes many objects
    world = MPI.COMM_WORLD.Dup()
    own = {
        name: value for name, value in os.environ.items() if name.startswith(("PMI", "OMPI", "MPI_", "HYDRA", "XLA_"))
    }
    while True:
        line = sys.stdin.readline() if world.rank == 0 else None
        has_request = world.Ibarrier()
        while not has_request.Test():  # a blocking call would spin
            time.sleep(0.05)
        if not (line := world.bcast(line)):
            return
        request = json.loads(line)
        os.chdir(request["cwd"])
        os.environ.clear()
        os.environ.update(request["variables"] | own)
        sys.argv[1:] = request["arguments"]
        runpy.run_module(request["module"], run_name="__main__")
        for used in (logger.Logger.CURRENT, logger.Logger.DEFAULT):
            if used is not None:
                used.close()
        logger.Logger.CURRENT = logger.Logger.DEFAULT = None
        world.Barrier()
        if world.rank == 0:
            print("both ranks are done", flush=True)


if __name__ == "__main__":
    _serve()
