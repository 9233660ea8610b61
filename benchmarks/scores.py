"""Scores of the command line's presets: trains each seed, then evaluates the saved model in a new process.

    python benchmarks/scores.py [--envs CartPole-v1,HalfCheetah-v4]

Results are added to results/scores.json as they come, and seeds that are there are not trained again.
"""

import argparse
import csv
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

# env: (steps, seeds). The presets were tuned on seeds from 100 up.
TASKS = {
    "CartPole-v1": (100_000, 5),
    "Acrobot-v1": (100_000, 3),
    "Pendulum-v1": (300_000, 3),
    "FrozenLake-v1": (300_000, 3),
    "Taxi-v4": (500_000, 3),
    "LunarLander-v3": (500_000, 3),
    "HalfCheetah-v4": (1_000_000, 3),
}
EVALUATE = """
import sys, baselines
model = baselines.load(sys.argv[1])
for deterministic in (True, False):
    print(baselines.evaluate(model, episodes=20, seed=1000, deterministic=deterministic).returns.mean())
"""


def score(env: str, steps: int, seed: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--alg=ppo2", f"--env={env}", f"--num_timesteps={steps}", f"--seed={seed}", f"--log_path={folder}"]
        subprocess.run([sys.executable, "-m", "baselines.run", *flags], check=True, stdout=subprocess.DEVNULL)
        with open(Path(folder, "progress.csv"), newline="") as progress:
            *_, last_row = csv.DictReader(progress)
        lines = subprocess.check_output([sys.executable, "-c", EVALUATE, folder], text=True).split()
    figures = {"last_100_training": last_row["eprewmean"], "deterministic": lines[-2], "sampled": lines[-1]}
    return {name: round(float(value), 2) for name, value in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--envs", default=",".join(TASKS), help="Default: %(default)s.")
    parser.add_argument("--output", type=Path, default=Path(__file__).parent / "results" / "scores.json")
    args = parser.parse_args()
    if not set(args.envs.split(",")) <= set(TASKS):
        parser.error(f"the envs are {', '.join(TASKS)}")
    args.output.parent.mkdir(parents=True, exist_ok=True)
    saved = json.loads(args.output.read_text()) if args.output.exists() else {}
    for env in args.envs.split(","):
        steps, seeds = TASKS[env]
        by_seed = saved.setdefault(env, {"steps": steps, "by_seed": []})["by_seed"]
        for seed in range(len(by_seed), seeds):
            by_seed.append(score(env, steps, seed))
            args.output.write_text(json.dumps(saved, indent=2) + "\n")
        for name in by_seed[0]:
            values = [result[name] for result in by_seed]
            print(f"{env:<16}{name:<20}mean {statistics.mean(values):9.2f}  of {values}", flush=True)


if __name__ == "__main__":
    main()
