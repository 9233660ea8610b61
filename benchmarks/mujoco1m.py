"""The Mujoco1M tasks with the presets, beside the scores that OpenAI Baselines published.

    python benchmarks/mujoco1m.py [--algs ppo2]

It is a sweep, so it goes on where it stopped. The scores are added to results/mujoco1m.json.
"""

import argparse
import csv
import json
import statistics
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TASKS = ("HalfCheetah", "Hopper", "InvertedDoublePendulum", "InvertedPendulum", "Swimmer", "Walker2d", "Reacher")
# Means of six seeds on the v2 tasks, in the order above.
PUBLISHED = {
    "ppo2": (1668.58, 2316.16, 7102.91, 809.43, 111.19, 3424.95, -6.71),
    "trpo_mpi": (1289.7, 1912.9, 6731.63, 905.1, 94.96, 2342.63, -4.82),
}


def scores_of(alg: str, folder: Path) -> dict[str, dict[str, float]]:
    """By env and seed, the mean return of the last 100 training episodes."""
    command, envs, table = [sys.executable, "-m", "baselines"], [f"{task}-v4" for task in TASKS], folder / f"{alg}.csv"
    grid = [f"--alg={alg}", f"--env={','.join(envs)}", "--seeds=3", "--num_timesteps=1e6"]
    subprocess.run([*command, "sweep", *grid, f"--log_path={folder}"], check=True)
    subprocess.run([*command, "report", *sorted(folder.glob(f"*/{alg}-[012]")), "-o", table], check=True)
    with open(table, newline="", encoding="utf-8-sig") as file:
        runs = [row for row in csv.DictReader(file) if row["table"] == "run"]
    return {env: {row["seed"]: round(float(row["value"]), 2) for row in runs if row["env"] == env} for env in envs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--algs", nargs="+", choices=list(PUBLISHED), default=list(PUBLISHED), help="Default: both.")
    parser.add_argument("--output", type=Path, default=ROOT / "benchmarks" / "results" / "mujoco1m.json")
    parser.add_argument("--runs", type=Path, default=ROOT / "runs" / "mujoco1m", help="The sweep's folder.")
    args = parser.parse_args()
    saved = json.loads(args.output.read_text()) if args.output.exists() else {}
    for alg in args.algs:
        saved[alg], ratios = scores_of(alg, args.runs), []
        args.output.write_text(json.dumps(saved, indent=2, sort_keys=True) + "\n")
        for (env, by_seed), published in zip(saved[alg].items(), PUBLISHED[alg], strict=True):
            mean = statistics.mean(by_seed.values())
            ratios += [mean / published] if published > 0 else []
            ratio = f"{ratios[-1]:.2f}" if published > 0 else ""
            print(f"{alg} {env:<28}{mean:9.1f}  published {published:7.1f}  {ratio:<6}{list(by_seed.values())}")
        print(f"{alg}: mean ratio {statistics.mean(ratios):.2f}, without Reacher, whose returns are negative")


if __name__ == "__main__":
    main()
