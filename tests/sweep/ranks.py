"""For `mpiexec -n 3`: jobs that need no TensorFlow, to see how ranks pass on results and requests to stop."""

import json
import os
import signal
import sys
from pathlib import Path

import psutil

from baselines._cli.sweep_workers import with_pool
from baselines._errors import UsageError
from baselines._mpi.launcher import is_launched, launcher_rank
from tests.forks import wait_until


def job(arguments):
    name, *status = arguments
    assert not is_launched() and "mpi4py.MPI" not in sys.modules
    Path(f"{name}.part").write_text(str(psutil.Process().parent().ppid()))
    os.rename(f"{name}.part", f"{name}.rank")
    if status:
        sys.exit(int(status[0]))
    signal.pause()


def lead(pool):
    ended = {}

    def start(*arguments):
        pool.workers.start(arguments[0], job, list(arguments), Path("output.txt").absolute())
        wait_until(Path(f"{arguments[0]}.rank").exists)
        return int(Path(f"{arguments[0]}.rank").read_text())

    def wait_for(name):
        wait_until(lambda: ended.update(pool.workers.wait(0.01)) or name in ended)

    ranks = [start("own"), start("signalled"), start("failing", "3")]
    wait_for("failing")
    start("pruned")
    pool.workers.ask_to_stop("pruned")
    wait_for("pruned")
    assert not pool.should_stop() and len(ended) == 2
    os.kill(ranks[1], signal.SIGTERM)
    wait_for("signalled")
    start("abandoned")
    raise UsageError(json.dumps([len(set(ranks)), ended, pool.requests.received]))


def main():
    try:
        with_pool(lead, [], None, Path("all").absolute())
    except UsageError as error:
        Path(f"{launcher_rank()}.json").write_text(str(error))
