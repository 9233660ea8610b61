"""The Mujoco1M tasks with the presets, beside the scores that OpenAI Baselines published.

    python benchmarks/mujoco1m.py [--algs ppo2] [--tasks Hopper Swimmer] [--jobs 2]

Each task is a sweep, so it goes on where it stopped. The table has the stored figures of the tasks that are left out.
"""

import argparse
import statistics

from result_files import add_results, read_results
from sweeps import Task, add_sweep_flags, mean_and_range, train

TASKS = ("HalfCheetah", "Hopper", "InvertedDoublePendulum", "InvertedPendulum", "Swimmer", "Walker2d", "Reacher")
# Means of six seeds on the v2 tasks, in the order above.
PUBLISHED = {
    "ppo2": (1668.58, 2316.16, 7102.91, 809.43, 111.19, 3424.95, -6.71),
    "trpo_mpi": (1289.7, 1912.9, 6731.63, 905.1, 94.96, 2342.63, -4.82),
}


def print_table(alg: str, scores: dict[str, dict[str, float]]) -> None:
    print(f"| Task | {alg} | Published | Ratio |\n|---|---|---|---|")
    ratios = []
    for env, by_seed in scores.items():
        published, ratio = PUBLISHED[alg][TASKS.index(env.removesuffix("-v4"))], ""
        if published > 0:  # a ratio of negative returns would count a better score as worse
            ratios.append(statistics.mean(by_seed.values()) / published)
            ratio = f"{ratios[-1]:.2f}"
        print(f"| {env} | {mean_and_range(list(by_seed.values()))} | {mean_and_range([published])} | {ratio} |")
    if ratios:
        print(f"| Mean | | | {statistics.mean(ratios):.2f} |\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--algs", nargs="+", choices=list(PUBLISHED), default=list(PUBLISHED), help="Default: both.")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS, help="Default: all.")
    add_sweep_flags(parser, "mujoco1m")
    args = parser.parse_args()
    for alg in args.algs:
        for env in (f"{task}-v4" for task in args.tasks):
            runs = train(Task(alg, env, 1_000_000, 3), args.runs / alg / env, args.jobs)
            by_seed = {run.seed: round(run.score, 2) for run in runs}
            add_results(args.output, {alg: read_results(args.output).get(alg, {}) | {env: by_seed}})
        print_table(alg, read_results(args.output)[alg])


if __name__ == "__main__":
    main()
