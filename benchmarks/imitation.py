"""How much of the gap between random actions and an expert bc, gail and cql recover, with their presets.

    python benchmarks/imitation.py [--envs Pendulum-v1] [--jobs 2]

It trains each expert, records ten episodes of it, and learns from those. Results are added to
results/imitation.json as they come, and an interrupted training goes on from its checkpoint.
"""

import argparse
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scores import ROOT, Task, train

import baselines

SEEDS, EPISODES, EVALUATION_SEED = 3, 100, 1000
EXPERTS = {"CartPole-v1": ("ppo2", 100_000), "Pendulum-v1": ("sac", 20_000), "Hopper-v5": ("trpo_mpi", 1_000_000)}
# (algorithm, steps, whether 40 episodes of random actions are mixed in). The presets were tuned on seeds from 100 up.
LEARNERS = {
    "CartPole-v1": [("bc", 5000, False), ("gail", 100_000, False)],
    "Pendulum-v1": [("bc", 5000, False), ("gail", 400_000, False), ("bc", 5000, True), ("cql", 5000, True)],
    "Hopper-v5": [("bc", 5000, False), ("gail", 500_000, False)],
}


def mean_return(folder: Path) -> float:
    scores = baselines.evaluate(baselines.load(folder), episodes=EPISODES, seed=EVALUATION_SEED)
    return round(float(scores.returns.mean()), 1)


def prepare(env: str, folder: Path) -> dict[str, float]:
    """Writes expert.npz and random.npz, and gives the two ends of the gap."""
    alg, steps = EXPERTS[env]
    train(Task(alg, env, steps, 1), 0, folder / "expert")
    expert = baselines.load(folder / "expert")
    chance = baselines.record(expert, folder / "random.npz", None, EPISODES, seed=EVALUATION_SEED, random_actions=1)
    baselines.record(expert, folder / "random.npz", None, 40, seed=1, random_actions=1)
    baselines.record(expert, folder / "expert.npz", None, 10, seed=0)
    return {"random": round(float(chance.returns.mean()), 1), "expert": mean_return(folder / "expert")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--envs", nargs="+", choices=list(EXPERTS), default=list(EXPERTS), help="Default: all.")
    parser.add_argument("--jobs", type=int, default=1, help="Trainings at once. Default: 1.")
    parser.add_argument("--output", type=Path, default=ROOT / "benchmarks" / "results" / "imitation.json")
    parser.add_argument("--runs", type=Path, default=ROOT / "runs" / "imitation", help="Where the runs are kept.")
    args = parser.parse_args()
    saved = json.loads(args.output.read_text()) if args.output.exists() else {}
    one_at_a_time = threading.Lock()

    def measure(env: str, alg: str, steps: int, is_mixed: bool, seed: int) -> None:
        name, folder = alg + " on the mix" * is_mixed, args.runs.absolute() / env
        by_seed = saved[env]["learners"].setdefault(name, {"steps": steps, "by_seed": {}})["by_seed"]
        if str(seed) not in by_seed:
            files = [str(folder / file) for file in ("expert.npz", "random.npz")[: 1 + is_mixed]]
            flag = "--expert_path=" + json.dumps(files, separators=(",", ":")).replace(" ", "\\u0020")
            train(Task(alg, env, steps, 1, flag), seed, folder / f"{name}-{seed}")
            with one_at_a_time:
                by_seed[str(seed)] = mean_return(folder / f"{name}-{seed}")
                args.output.write_text(json.dumps(saved, indent=2, sort_keys=True) + "\n")

    for env in args.envs:
        saved[env] = {"learners": {}} | saved.get(env, {}) | prepare(env, args.runs.absolute() / env)
        with ThreadPoolExecutor(args.jobs) as pool:
            for job in [pool.submit(measure, env, *each, seed) for each in LEARNERS[env] for seed in range(SEEDS)]:
                job.result()
        low, high = saved[env]["random"], saved[env]["expert"]
        print(f"{env}: random actions {low}, expert {high}")
        for name, results in saved[env]["learners"].items():
            scores = [score for _, score in sorted(results["by_seed"].items())]
            print(f"  {name:<16}{scores}  of the gap: {[f'{(score - low) / (high - low):.0%}' for score in scores]}")


if __name__ == "__main__":
    main()
