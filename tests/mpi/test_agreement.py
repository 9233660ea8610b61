"""Ranks that differ in their settings, folders or weights don't train together."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rank_pair import run_on_two_ranks
from tests.support import environment, python_command


def test_ranks_that_differ_are_told_how():
    run_on_two_ranks("tests.mpi.disagreeing")
    (errors, files), (of_other, _) = (json.loads(Path(f"{rank}.json").read_text()) for rank in range(2))

    assert errors.pop("own envs and seeds") is None and files == ["start-0", "start-1"]
    for case, words in {
        "lr": "lr is 0.01 on rank 0 and 0.02 on rank 1",
        "schedule": "lr is a schedule through 0.01, 0.006",
        "network": "num_hidden is 8 on rank 0 and 9 on rank 1",
        "steps": "total_timesteps is 128 on rank 0 and 256 on rank 1",
        "one seed": "seed is given on rank 0 and None on rank 1",
        "spaces": "observation_space is Box[4] on rank 0 and Box[6] on rank 1",
        "log_path": f"log_path is {Path('run-0').absolute()} on rank 0 and {Path('run-1').absolute()} on rank 1",
        "one start": "load_path is given on rank 0 and None on rank 1",
        "two starts": "differs between rank 0 and rank 1 at the start",
        "drift": "The weight policy_network.1 differs between rank 0 and rank 1 at step 64",
    }.items():
        assert words in errors[case] and words in of_other[case], case
    assert "The model of step 64 is saved in" in errors["drift"] and not Path("drift/checkpoints").exists()


def test_a_folder_that_the_hosts_do_not_share_is_refused():
    Path("local").mkdir()
    own_disk = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs local && exec "$@"', "sh"]
    if sys.platform != "linux" or subprocess.run([*own_disk, "true"], capture_output=True).returncode:
        pytest.skip("a private file system needs root on Linux")
    train = [sys.executable, *shlex.split("-m baselines.run --env=CartPole-v1 --log_path=local/run")]
    mpiexec = python_command(ranks=2)[0]
    command = [mpiexec, "-n", "1", *train, ":", "-n", "1", *own_disk, *train]
    result = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert result.returncode == 2 and result.stderr.count("is not shared: rank 1 can't see") == 1
    assert not list(Path("local").iterdir())
