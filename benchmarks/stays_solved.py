"""Whether a task that was solved is still solved when training ends, over ten seeds with the presets.

    python benchmarks/stays_solved.py [--tasks 'ppo1*'] [--jobs 2]

A run has solved its task once ten training episodes in a row reach the maximum. It ends on the mean of 20 episodes of
its saved model. It is a sweep, so it goes on where it stopped.
"""

import argparse
import fnmatch

from result_files import add_results
from sweeps import Finished, Task, add_sweep_flags, train

import baselines
from baselines import bench

MAXIMA = {"CartPole-v1": 500, "InvertedPendulum-v5": 1000}
TASKS = [
    *(Task(alg, "CartPole-v1", 500_000, 10) for alg in ("ppo1", "trpo_mpi", "ppo2", "a2c")),
    Task("deepq", "CartPole-v1", 500_000, 10, ("--checkpoint_freq=None",)),  # its last model, not its best
    Task("trpo_mpi", "InvertedPendulum-v5", 1_000_000, 10),
]
EVALUATION_SEED = 1000


def outcome(run: Finished, task: Task) -> dict[str, float]:
    solved = bench.load_results(run.folder).r.rolling(10).min().max() >= MAXIMA[task.env]
    scores = baselines.evaluate(baselines.load(run.folder), None, task.episodes, seed=EVALUATION_SEED)
    return {"solved": bool(solved), "training": round(run.score, 2), "saved": float(scores.returns.mean())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tasks", default="*", help="Patterns for 'ALG ENV', with commas. Default: all.")
    add_sweep_flags(parser, "stays_solved")
    args = parser.parse_args()
    rows = ["| Algorithm | Env | Solved | Ended below 90% | Lowest end |", "|---|---|---|---|---|"]
    for task in (task for task in TASKS if any(fnmatch.fnmatch(task.name, each) for each in args.tasks.split(","))):
        by_seed = {run.seed: outcome(run, task) for run in train(task, args.runs / task.folder_name, args.jobs)}
        add_results(args.output, {task.name: by_seed})
        ends = [run["saved"] for run in by_seed.values() if run["solved"]]
        lost = sum(end < 0.9 * MAXIMA[task.env] for end in ends)
        rows.append(f"| {task.alg} | {task.env} | {len(ends)} | {lost} | {min(ends, default=float('nan')):,.0f} |")
    print(*rows, sep="\n")


if __name__ == "__main__":
    main()
