"""What many test files share."""

import csv
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parent.parent
REFERENCE = ROOT.parent / "shared" / "reference"
needs_reference = pytest.mark.skipif(not REFERENCE.is_dir(), reason="the files of OpenAI Baselines are absent")

TINY = {"preset": False, "network": "mlp", "num_hidden": 8, "nsteps": 32, "nminibatches": 2, "noptepochs": 2}


def python_command(*args, ranks=1):
    mpiexec = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or "mpiexec"
    return [*([mpiexec, "-n", str(ranks)] if ranks > 1 else []), sys.executable, *map(str, args)]


def quickly(module):
    """Python's arguments like `-m module`, but TensorFlow is imported as our command does it, in half the time."""
    claim = "from baselines._tensor.quick_import import claim_process; claim_process()"
    return "-c", f"{claim}; import runpy; runpy.run_module({module!r}, run_name='__main__')"


def environment(**extra):
    return {**os.environ, "PYTHONPATH": str(ROOT), **extra}


def run_python(*args, ranks=1, status=0, cwd=None, **variables):
    """A real process, or real MPI ranks. `status=None` accepts any exit status."""
    command = python_command(*args, ranks=ranks)
    env = environment(**variables)
    result = subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True, timeout=1200)
    assert status in (None, result.returncode), result.stdout + result.stderr
    return result


def flat_weights(model):
    return np.concatenate([np.ravel(array) for array in model.get_state()["weights"].values()])


def stop_at(steps):
    return lambda status: status.steps >= steps


def copied_after(steps, folder):
    """Keywords with which a run leaves a copy in `folder`, as if it had been killed an update after that checkpoint.

    Resuming the copy takes one run fewer than stopping a second run would.
    """

    def copy(status):
        if status.previous_steps >= steps and status.rank == 0 and not Path(folder).exists():
            shutil.copytree(status.folder, folder)

    return {"checkpoint_interval": steps, "callbacks": [copy]}


def has_resumed_exactly(folder):
    """Without a checkpoint a resume starts afresh, which would also give the bits of the unbroken run."""
    said = Path(folder, "log.txt").read_text()
    return "Resuming at step" in said and "inexact" not in said


def read_rows(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(line for line in file if not line.startswith("#")))


def episodes_in(folder):
    """The r and l columns of each monitor file."""
    files = sorted(Path(folder).glob("*monitor.csv"))
    return {file.name: [(float(row["r"]), int(row["l"])) for row in read_rows(file)] for file in files}
