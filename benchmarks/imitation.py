"""How much of the gap between random actions and an expert bc, gail and cql recover, with their presets.

    python benchmarks/imitation.py [--envs Pendulum-v1] [--jobs 2]

It trains each expert, records ten episodes of it, and learns from those. It goes on where it stopped.
"""

import argparse
import json
from pathlib import Path

from result_files import add_results
from scores import EVALUATION_SEED, figures_of
from sweeps import Task, add_sweep_flags, train

import baselines

SEEDS, EPISODES = 3, 100
EXPERTS = {"CartPole-v1": ("ppo2", 100_000), "Pendulum-v1": ("sac", 20_000), "Hopper-v5": ("trpo_mpi", 1_000_000)}
# (algorithm, steps, whether 40 episodes of random actions are mixed in). The presets were tuned on seeds from 100 up.
LEARNERS = {
    "CartPole-v1": [("bc", 5000, False), ("gail", 100_000, False)],
    "Pendulum-v1": [("bc", 5000, False), ("gail", 400_000, False), ("bc", 5000, True), ("cql", 5000, True)],
    "Hopper-v5": [("bc", 5000, False), ("gail", 500_000, False)],
}


def prepare(env: str, folder: Path) -> dict[str, float]:
    """Writes expert.npz and random.npz, and gives the two ends of the gap."""
    alg, steps = EXPERTS[env]
    (run,) = train(Task(alg, env, steps, 1), folder / "expert", jobs=1)
    expert = baselines.load(run.folder)
    chance = baselines.record(expert, folder / "random.npz", None, EPISODES, seed=EVALUATION_SEED, random_actions=1)
    baselines.record(expert, folder / "random.npz", None, 40, seed=1, random_actions=1)
    baselines.record(expert, folder / "expert.npz", None, 10, seed=0)
    return {"random": round(float(chance.returns.mean()), 2), "expert": figures_of(run, EPISODES)["saved"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--envs", nargs="+", choices=list(EXPERTS), default=list(EXPERTS), help="Default: all.")
    add_sweep_flags(parser, "imitation")
    args = parser.parse_args()
    lines = []
    for env in args.envs:
        folder, learners = args.runs.absolute() / env, {}
        ends = prepare(env, folder)
        lines.append(f"{env}: random actions {ends['random']}, expert {ends['expert']}")
        for alg, steps, is_mixed in LEARNERS[env]:
            name, files = alg + "_on_mix" * is_mixed, ["expert.npz", *["random.npz"] * is_mixed]
            flag = "--expert_path=" + json.dumps([str(folder / file) for file in files])
            runs = train(Task(alg, env, steps, SEEDS, (flag,)), folder / name, args.jobs)
            learners[name] = {run.seed: figures_of(run, EPISODES) for run in runs}
            gains = [figures["saved"] - ends["random"] for figures in learners[name].values()]
            lines.append(f"  {name:<12}" + ", ".join(f"{g / (ends['expert'] - ends['random']):.0%}" for g in gains))
        add_results(args.output, {env: {**ends, "learners": learners}})
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
