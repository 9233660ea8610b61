"""Seconds from launch to exit for PPO to reach a mean of 475 over 100 training episodes of CartPole-v1.

    python benchmarks/time_to_solve.py [--peer_python PATH] [--seeds 5]

All libraries get Stable-Baselines3's default settings, and look at the mean between updates. Ours also runs with its
preset. Each has the thread count that is fastest in speed.py. Run nothing else meanwhile.
"""

import argparse
import csv
import dataclasses
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from result_files import add_output_flag, add_results
from speed_rows import ROWS, SB3, SBX, add_peer_flag

TARGET, MOST_STEPS = 475, 300_000
_ROW = ROWS["cartpole"]
ROW = dataclasses.replace(
    _ROW,
    flags=_ROW.flags | {"cliprange_vf": False},
    peer_keywords=_ROW.peer_keywords | {"clip_range_vf": None},
    steps=MOST_STEPS,
    peer_steps=MOST_STEPS,
)


def ours(seed: int, uses_preset: bool) -> int | None:
    """Gives the steps that it took, or None if it failed, as `peer` does."""
    with tempfile.TemporaryDirectory() as folder:
        preset = ["--alg=ppo2", f"--env={ROW.env}", f"--num_timesteps={MOST_STEPS}", f"--log_path={folder}"]
        flags = [*(preset if uses_preset else ROW.command_flags(folder)), f"--seed={seed}", f"--target_return={TARGET}"]
        subprocess.run([sys.executable, "-m", "baselines.run", *flags], check=True, capture_output=True)
        with open(Path(folder, "progress.csv"), newline="") as progress:
            *_, last = csv.DictReader(progress)
    return int(last[ROW.steps_key]) if float(last["eprewmean"]) >= TARGET else None


def peer(seed: int, library: str, python: str) -> int | None:
    command = ROW.peer_command(
        python, library=library, threads=os.cpu_count() if library == SBX else 1, seed=seed, target_return=TARGET
    )
    steps = int(subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()[-1])
    return steps if steps < MOST_STEPS else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=5)
    add_peer_flag(parser)
    add_output_flag(parser, "time_to_solve")
    args = parser.parse_args()
    contestants = {
        "baselines": lambda seed: ours(seed, uses_preset=False),
        "baselines, preset": lambda seed: ours(seed, uses_preset=True),
        SB3: lambda seed: peer(seed, SB3, args.peer_python),
        SBX: lambda seed: peer(seed, SBX, args.peer_python),
    }
    results = {name: {"seconds": [], "steps": []} for name in contestants}
    for seed in range(args.seeds):
        for name, solve in contestants.items():
            start = time.perf_counter()
            steps = solve(seed)
            results[name]["steps"].append(steps)
            results[name]["seconds"].append(steps and round(time.perf_counter() - start, 1))
            add_results(args.output, results)
    for name, figures in results.items():
        seconds, steps = (statistics.median(value or math.inf for value in values) for values in figures.values())
        print(f"{name:<20}{seconds:>7.1f} s{steps:>9,.0f} steps  {figures['seconds']}")


if __name__ == "__main__":
    main()
