"""bc, iql and td3_bc with their presets, on a recorded mix of middling and random Hopper episodes.

    python benchmarks/offline.py [--jobs 2]

It trains the middling policy, records it, and learns from the files. It goes on where it stopped, and prints the rows
of the table in docs/algorithms/from-data.md.
"""

import argparse
import json
from pathlib import Path

from result_files import add_results
from scores import figures_of
from sweeps import Task, add_sweep_flags, train

import baselines

ENV, STEPS, SEEDS, EPISODES = "Hopper-v5", 20_000, 3, 20
MIDDLING = Task("ppo2", ENV, 300_000, 1, ("--target_return=1000",))
# Episodes and the share of random actions. Random episodes are short, so the files have about as many steps.
FILES = {"middling": (100, 0), "random": (1500, 1)}


def record(folder: Path) -> dict[str, dict[str, float]]:
    """Writes the files, and gives their sizes and mean returns."""
    (run,) = train(MIDDLING, folder / "ppo2", jobs=1)
    model, figures = baselines.load(run.folder), {}
    for seed, (name, (episodes, share)) in enumerate(FILES.items()):
        path = folder / f"{name}.npz"
        played = baselines.record(model, path, None, episodes, seed=seed, deterministic=False, random_actions=share)
        figures[name] = {"steps": int(played.lengths.sum()), "return": round(float(played.returns.mean()), 2)}
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_sweep_flags(parser, "offline")
    args = parser.parse_args()
    folder = args.runs.absolute()
    data, rows = record(folder), []
    add_results(args.output, {"data": data})
    flag = "--expert_path=" + json.dumps([str(folder / f"{name}.npz") for name in FILES])
    for alg in ("bc", "iql", "td3_bc"):
        runs = train(Task(alg, ENV, STEPS, SEEDS, (flag, "--eval_env=None")), folder / alg, args.jobs)
        by_seed = {run.seed: figures_of(run, EPISODES) for run in runs}
        add_results(args.output, {alg: {seed: figures["saved"] for seed, figures in by_seed.items()}})
        returns = [figures["saved"] for figures in by_seed.values()]
        rows.append(f"| {alg} | " + " | ".join(f"{x:,.0f}" for x in [*returns, sum(returns) / SEEDS]) + " |")
    print(data, *rows, sep="\n")


if __name__ == "__main__":
    main()
