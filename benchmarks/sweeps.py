"""Training a task's seeds with `baselines sweep`, and reading their figures from `baselines report`."""

import argparse
import re
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from result_files import add_output_flag

from baselines._logs.suffixes import runs_in
from baselines._report.results import read_result

ROOT = Path(__file__).resolve().parent.parent
BASELINES = [sys.executable, "-m", "baselines"]
MPIEXEC = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or "mpiexec"


@dataclass(frozen=True)
class Task:
    alg: str
    env: str
    steps: int
    seeds: int
    flags: tuple[str, ...] = ()
    episodes: int = 20
    """For evaluating the saved model."""
    ranks: int = 1
    """A sweep's jobs have one. With more, the seeds are trained one by one under mpiexec."""

    @property
    def name(self) -> str:
        return " ".join([self.alg, self.env.rpartition(":")[2], *self.flags])

    @property
    def folder_name(self) -> str:
        return re.sub(r"[^\w.=-]+", "_", self.name)

    @property
    def command(self) -> list[str]:
        """What follows `baselines`, up to the folder and the seed of a single run."""
        verb, seeds = ("sweep", [f"--seeds={self.seeds}"]) if self.ranks == 1 else ("train", ["--resume"])
        return [verb, f"--alg={self.alg}", f"--env={self.env}", f"--num_timesteps={self.steps}", *seeds, *self.flags]


class Finished(NamedTuple):
    env: str
    seed: str
    folder: Path
    score: float
    """The mean return of the last 100 training episodes."""
    steps: int
    seconds: float


def add_sweep_flags(parser: argparse.ArgumentParser, name: str) -> None:
    parser.add_argument("--jobs", type=int, help="Trainings at once. Default: one for each core.")
    parser.add_argument("--runs", type=Path, default=ROOT / "runs" / name, help="Where the runs are kept.")
    add_output_flag(parser, name)


def train(task: Task, folder: Path, jobs: int | None) -> list[Finished]:
    """It goes on from whatever `folder` holds."""
    launcher = [MPIEXEC, "-n", str(task.ranks)] if task.ranks > 1 else []
    folder = folder.absolute()
    calls = [[f"--log_path={folder}", *([f"--jobs={jobs}"] if jobs else [])]]
    if launcher:
        calls = [[f"--log_path={folder}/{seed}", f"--seed={seed}"] for seed in range(task.seeds)]
    for flags in calls:
        subprocess.run([*launcher, *BASELINES, *task.command, *flags], check=True, cwd=ROOT)
    runs = [file.parent for file in sorted(folder.glob("**/metadata.json")) if ".previous" not in file.parts]
    return [_reported(run) for run in runs]


def _reported(run: Path) -> Finished:
    """By training return, even where a report would go by evaluation."""
    result = read_result(runs_in(str(run))[0], run.name, None)
    return Finished(result.env, str(result.seed), run, result.score, round(result.steps), float(result.seconds))


def mean_and_range(values: list[float]) -> str:
    """As the tables of docs/reference/scores.md show several seeds."""
    mean = sum(values) / len(values)
    largest = max(map(abs, values))
    decimals = 2 if largest <= 1 else 1 if largest < 25 else 0
    mean_text, low, high = (
        f"{x:,.{decimals}f}".replace("-", "\N{MINUS SIGN}") for x in (mean, min(values), max(values))
    )
    return mean_text if low == high else f"{mean_text} ({low} to {high})"
