"""Scores on tasks of no known family with no flag but the budget, plain and in other units, beside Stable-Baselines3.

    python benchmarks/untuned.py [--algs ppo2,sac] [--jobs 2] [--peer_python .venv-peers/bin/python]

A score is 0 for random play and 1 for the best run of anyone on that task. It goes on where it stopped.
"""

import argparse
import os
import subprocess
from pathlib import Path
from statistics import fmean
from typing import Any

import gymnasium
from result_files import add_results, read_results
from sweeps import Task, add_sweep_flags, train
from untuned_envs import LENGTHS, OF_OTHERS, REWARD_SCALES
from untuned_peer import mean_return

HERE = Path(__file__).resolve().parent
TASKS = [*(task.__name__ for task in LENGTHS), *OF_OTHERS]
STEPS = {"ppo2": 100_000, "sac": 12_000, "deepq": 60_000}
GRIDS = ("MiniGrid", "MinAtar")
"""Convolutions take longer, so these get half the steps."""
SEEDS = 3
DISGUISED = "Disguised"


def variants_for(alg: str) -> list[str]:
    kind = {"sac": gymnasium.spaces.Box, "deepq": gymnasium.spaces.Discrete}.get(alg, gymnasium.Space)
    accepted = [name for name in TASKS if isinstance(gymnasium.make(f"{name}-v0").action_space, kind)]
    return accepted + [DISGUISED + name for name in accepted if name in REWARD_SCALES]


def steps_for(alg: str, variant: str) -> int:
    return STEPS[alg] // (2 if variant in GRIDS else 1)


def in_plain_units(variant: str, total: float) -> float:
    return round(total / (REWARD_SCALES[variant.removeprefix(DISGUISED)] if variant.startswith(DISGUISED) else 1), 4)


def random_return(name: str) -> float:
    env = gymnasium.make(f"{name}-v0")
    env.action_space.seed(0)
    return round(mean_return(env, lambda _: env.action_space.sample()), 4)


def run_ours(alg: str, args: argparse.Namespace) -> None:
    import baselines

    variants = variants_for(alg)
    runs = []
    for steps in sorted({steps_for(alg, variant) for variant in variants}):
        envs = ",".join(f"untuned_envs:{variant}-v0" for variant in variants if steps_for(alg, variant) == steps)
        runs += train(Task(alg, envs, steps, SEEDS), args.runs / f"{alg}-{steps}", args.jobs)
    results: dict[str, Any] = {f"{alg} {variant}": {} for variant in variants}
    for run in runs:
        model, variant = baselines.load(run.folder), run.env.rpartition(":")[2].removesuffix("-v0")
        total = mean_return(model.make_env(), lambda obs, model=model: model.predict(obs)[0])
        results[f"{alg} {variant}"][run.seed] = {
            "return": in_plain_units(variant, total),
            "seconds": round(run.seconds),
        }
    add_results(args.output, results)


def run_peer(args: argparse.Namespace) -> None:
    jobs = [(alg, variant) for alg in STEPS for variant in variants_for(alg)]
    for alg, variant in sorted(jobs, key=lambda job: job[1].startswith(DISGUISED)):
        if f"peer {alg} {variant}" not in read_results(args.output):
            command = [args.peer_python, HERE / "untuned_peer.py", alg, f"{variant}-v0", str(steps_for(alg, variant))]
            total = float(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()[-1])
            add_results(args.output, {f"peer {alg} {variant}": {"0": {"return": in_plain_units(variant, total)}}})


def scores_in(results: dict[str, Any]) -> dict[str, float]:
    """For each entry, the mean score of its seeds."""
    returns = {key: [run["return"] for run in runs.values()] for key, runs in results.items() if key != "random"}
    scores = {}
    for name, floor in results["random"].items():
        of_task = {key: values for key, values in returns.items() if key.split()[-1].removeprefix(DISGUISED) == name}
        for key, values in of_task.items():
            scores[key] = (fmean(values) - floor) / (max(map(max, of_task.values())) - floor)
    return scores


def print_table(scores: dict[str, float]) -> None:
    def cell(player: str, names: list[str]) -> str:
        plain, disguised = (
            [scores[key] for name in names if (key := f"{player} {prefix}{name}") in scores]
            for prefix in ("", DISGUISED)
        )
        shown = (plain, disguised) if set(names) <= REWARD_SCALES.keys() else (plain,)
        return " / ".join(f"{fmean(values):.2f}" for values in shown if values).replace("-", "\N{MINUS SIGN}")

    players = [player for alg in STEPS for player in (alg, f"peer {alg}")]
    print("| Task |", " | ".join(players), "|\n" + "|---" * (len(players) + 1) + "|")
    rows = {name: [name] for name in TASKS} | {"**Mean**": TASKS, "**Mean of the vector tasks**": list(REWARD_SCALES)}
    for title, names in rows.items():
        print(f"| {title} |", " | ".join(cell(player, names) for player in players), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--algs", default=",".join(STEPS), help="Ours to train, with commas. Default: all.")
    parser.add_argument("--peer_python", help="A Python with Stable-Baselines3 and the tasks' packages.")
    add_sweep_flags(parser, "untuned")
    args = parser.parse_args()
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(HERE), os.getenv("PYTHONPATH")]))
    if "random" not in read_results(args.output):
        add_results(args.output, {"random": {name: random_return(name) for name in TASKS}})
    for alg in filter(None, args.algs.split(",")):
        run_ours(alg, args)
    if args.peer_python:
        run_peer(args)
    print_table(scores_in(read_results(args.output)))


if __name__ == "__main__":
    main()
