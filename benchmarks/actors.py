"""Steps a second of IMPALA with more and more actors, on a CartPole that sleeps 5 ms in each step.

    python benchmarks/actors.py [--actors 1,8,16,32] [--inference local,central]

Each actor has one env. Figures are from the last three quarters of a run. Run nothing else meanwhile.
"""

import argparse
import contextlib
import csv
import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from result_files import add_output_flag, add_results
from sweeps import MPIEXEC, ROOT

STEPS_OF_EACH, ROWS = 2400, 12


def rows_in(folder: str) -> list[dict[str, str]]:
    with contextlib.suppress(FileNotFoundError), open(Path(folder, "progress.csv"), newline="") as progress:
        return list(csv.DictReader(progress))
    return []


def measure(actors: int, is_central: bool) -> dict[str, float]:
    steps = actors * STEPS_OF_EACH
    flags = {"alg": "impala", "env": "tests.actors.envs:SlowPole-v0", "actors": actors, "num_env": 1, "seed": 0}
    flags |= {"central_inference": is_central, "num_timesteps": steps, "log_interval": steps // ROWS}
    with tempfile.TemporaryDirectory() as folder:
        command = [MPIEXEC, "-n", str(actors + 1), sys.executable, "-m", "baselines.run", f"--log_path={folder}"]
        job = psutil.Popen(
            [*command, *(f"--{name}={x}" for name, x in flags.items())], cwd=ROOT, stdout=subprocess.DEVNULL
        )
        usage = []
        for row in (ROWS // 4, ROWS - 1):
            while len(rows_in(folder)) < row and job.poll() is None:
                time.sleep(0.2)
            if job.poll() is None:
                usage.append((sum(sum(x.cpu_times()[:2]) for x in job.children(recursive=True)), time.monotonic()))
        if job.wait():
            sys.exit(f"The run with {actors} actors failed.")
        first, *later = rows_in(folder)[ROWS // 4 - 1 :]
    taken, seconds = (float(later[-1][key]) - float(first[key]) for key in ("run/steps", "run/seconds"))
    waits = {x: statistics.mean(float(row[f"{x}/wait_share"]) for row in later) for x in ("actors", "learner")}
    return {
        "steps_per_second": round(taken / seconds),
        "actors_wait": round(waits["actors"], 3),
        "learner_waits": round(waits["learner"], 3),
        "ceiling": round(taken / seconds / (1 - waits["learner"])),
        "cores": round((usage[1][0] - usage[0][0]) / (usage[1][1] - usage[0][1]), 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--actors", default="1,8,16,32")
    parser.add_argument("--inference", default="local,central")
    add_output_flag(parser, "actors")
    args = parser.parse_args()
    for inference, actors in itertools.product(args.inference.split(","), map(int, args.actors.split(","))):
        figures = measure(actors, inference == "central")
        add_results(args.output, {f"{inference} {actors}": figures})
        print(inference, actors, figures, flush=True)


if __name__ == "__main__":
    main()
