"""Real ranks find their place, whatever their launcher tells them."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.mpi.cgroups import V2, build_tree
from tests.rank_pair import run_on_two_ranks
from tests.support import environment, episodes_in, python_command, quickly

# MPI has what it needs once it runs. Without these, the launcher is one that we know nothing of.
UNKNOWN_LAUNCHER = """
import os
from mpi4py import MPI
for name in [name for name in os.environ if name.startswith(("PMI", "MPI_LOCAL"))]:
    del os.environ[name]
"""
PLACE = """
import json, os, pathlib, sys
from baselines._mpi import launcher, resources
from baselines._memory import machine_memory
def report(*found):
    pathlib.Path(f"{launcher.launcher_rank()}.json").write_text(json.dumps(found))
"""


def mpiexec(*arguments, ranks=2, options=(), **variables):
    program, *rest = python_command(*arguments, ranks=ranks)
    command, env = [program, *options, *rest], environment(**variables)
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr


def reports(ranks):
    return [json.loads(Path(f"{rank}.json").read_text()) for rank in range(ranks)]


def test_a_launcher_that_gives_only_a_port_and_an_id_trains_the_same_run():
    Path("usual").mkdir()
    run_on_two_ranks("tests.mpi.short_run", "usual")
    mpiexec(*quickly("tests.mpi.short_run"), options=["-pmi-port"])
    episodes = episodes_in("run")
    assert episodes["0.0.monitor.csv"] != episodes["1.0.monitor.csv"]
    assert episodes == episodes_in("usual/run")
    assert reports(2) == [json.loads(Path("usual/0.json").read_text())] * 2


def test_under_an_unknown_launcher_ranks_have_their_own_seeds_and_workers_are_no_ranks():
    program = """
import numpy as np
from baselines.common import set_global_seeds
from baselines.common.vec_env import SubprocVecEnv
from tests.envs import Counter
class Probe(Counter):
    def place(self):
        return launcher.launcher_rank(), launcher.launcher_size()
set_global_seeds(5)
with SubprocVecEnv([Probe], context="fork") as venv:
    report(Probe().place(), *venv.env_method("place"), np.random.rand())
"""
    mpiexec("-c", UNKNOWN_LAUNCHER + PLACE + program)
    first, second = reports(2)
    assert (first[:2], second[:2]) == ([[0, 2], [0, 1]], [[1, 2], [0, 1]])
    assert first[2] != second[2]


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs Linux")
def test_mpi_tells_which_ranks_share_a_host_and_its_limits(tmp_path):
    # Ranks 0 and 2 share a host and a job's cgroup, and each has a cgroup of its own below it.
    limits = {"job/cpu.max": "1200000 100000", "job/memory.max": 8000, "job/2/memory.max": 3000}
    build_tree(tmp_path / "host", V2, "", limits | {"job/0/cpu.max": "500000 100000", "job/1/memory.max": "max"})
    for rank in range(3):
        build_tree(tmp_path / str(rank), V2, f"0::/job/{rank}\n", {})
        (tmp_path / str(rank) / "sys").symlink_to(tmp_path / "host" / "sys")
    program = """
from baselines.common.mpi_util import get_local_rank_size
resources._ROOT = pathlib.Path(str(MPI.COMM_WORLD.rank))
os.sched_getaffinity = lambda _: set(range(64))
launcher.survey_host(MPI.COMM_WORLD)
assert get_local_rank_size(None) == (launcher.local_rank(), launcher.local_size())
report(launcher.local_rank(), launcher.local_size(), launcher.usable_cores(), machine_memory())
"""
    hosts = {"MPIR_CVAR_NUM_CLIQUES": "2", "UCX_TLS": "self,sm"}  # MPICH deals the ranks out to two make-believe hosts
    mpiexec("-c", UNKNOWN_LAUNCHER + PLACE + program, ranks=3, **hosts)
    assert reports(3) == [[0, 2, 5, 8000], [0, 1, 12, 8000], [1, 2, 6, 6000]]


def test_some_ranks_go_on_without_the_others_and_still_count_them():
    program = """
from baselines import logger
logger.configure("logs")
launcher.usable_cores(), machine_memory()
assert "mpi4py" not in sys.modules
from mpi4py import MPI
part = MPI.COMM_WORLD.Split(MPI.COMM_WORLD.rank > 0)
if MPI.COMM_WORLD.rank > 0:
    launcher.survey_host(part)
report(launcher.local_rank(), launcher.local_size())
"""
    mpiexec("-c", PLACE + program, ranks=3, options=["-pmi-port"])
    assert reports(3) == [[0, 3], [1, 3], [2, 3]]
