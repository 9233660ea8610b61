"""The programs in examples/ run as they are. tests/export has the one that serves a policy."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import gymnasium
import pytest

import baselines
from baselines.common import models
from tests.rank_pair import run_on_two_ranks
from tests.shortcuts import short_runs  # noqa: F401
from tests.support import ROOT, read_rows

EXAMPLES = ROOT / "examples"


@pytest.fixture
def run_example(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        monkeypatch.setattr(models, "_factories", dict(models._factories))
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    yield run
    gymnasium.registry.pop("Corridor-v0", None)


def mean_return(output):
    (score,) = re.findall("Mean return: (.*)", output)
    return float(score)


def test_custom_env(run_example):
    assert mean_return(run_example("custom_env.py")) >= -5


def test_custom_network(run_example):
    assert mean_return(run_example("custom_network.py")) > 100


def test_callbacks(run_example):
    assert "the target return is reached" in run_example("callbacks.py")
    value = float(read_rows("runs/callbacks/progress.csv")[-1]["upright_value"])
    assert value == pytest.approx(baselines.load("runs/callbacks").value([[0, 0, 0, 0]])[0])
    assert Path("runs/callbacks/snapshots/1280").is_file()


def test_mpi_training():
    output = run_on_two_ranks("examples.mpi_training", arguments=["2048"])
    assert "Each of the 2 ranks takes 1,024" in output and mean_return(output) > 8
    subprocess.run(["bash", "-n", EXAMPLES / "mpi_training.slurm"], check=True)


def test_plotting(run_example):
    for seed in range(2):
        Path(f"runs/Env/a-{seed}").mkdir(parents=True)
        rows = "".join(f"{episode + seed},10,{episode}\n" for episode in range(60))
        Path(f"runs/Env/a-{seed}/monitor.csv").write_text(f'#{{"t_start": 0}}\nr,l,t\n{rows}')
    assert "Drew 2 runs" in run_example("plotting.py", "runs") and Path("curves.png").stat().st_size > 5000
