"""The Mujoco1M tasks with the presets, beside the scores that OpenAI Baselines published.

    python benchmarks/mujoco1m.py [--algs ppo2] [--jobs 2]

It is a sweep, so it goes on where it stopped.
"""

import argparse
import statistics

from result_files import add_results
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
    for (env, by_seed), published in zip(scores.items(), PUBLISHED[alg], strict=True):
        ratio = ""
        if published > 0:  # a ratio of negative returns would count a better score as worse
            ratios.append(statistics.mean(by_seed.values()) / published)
            ratio = f"{ratios[-1]:.2f}"
        print(f"| {env} | {mean_and_range(list(by_seed.values()))} | {mean_and_range([published])} | {ratio} |")
    print(f"| Mean | | | {statistics.mean(ratios):.2f} |\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--algs", nargs="+", choices=list(PUBLISHED), default=list(PUBLISHED), help="Default: both.")
    add_sweep_flags(parser, "mujoco1m")
    args = parser.parse_args()
    envs = [f"{task}-v4" for task in TASKS]
    for alg in args.algs:
        runs = train(Task(alg, ",".join(envs), 1_000_000, 3), args.runs / alg, args.jobs)
        scores = {env: {run.seed: round(run.score, 2) for run in runs if run.env == env} for env in envs}
        add_results(args.output, {alg: scores})
        print_table(alg, scores)


if __name__ == "__main__":
    main()
