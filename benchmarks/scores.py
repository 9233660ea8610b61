"""Scores of the command line's presets: trains each seed in a process of its own, then evaluates the saved model.

    python benchmarks/scores.py [--tasks 'sac *,* CartPole-v1'] [--jobs 2]

Results are added to results/scores.json as they come, and seeds that are there are not trained again. An
interrupted training goes on from its checkpoint.
"""

import argparse
import fnmatch
import json
import os
import shutil
import statistics
import subprocess
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import baselines
from baselines import bench
from baselines._envs.ids import resolve_id

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Task:
    alg: str
    env: str
    steps: int
    seeds: int
    flags: str = ""
    episodes: int = 20
    ranks: int = 1
    stop_flags: str = ""
    """They end a long run once it has learned."""

    @property
    def name(self) -> str:
        return f"{self.alg} {self.env.rpartition(':')[2]} {self.flags}".strip()


BLIND, BITS = "tests.envs:BlindCartPole-v0", "tests.her.envs:BitFlip-v0"
LOCK = "tests.rnd.envs:CombinationLock-v0"
SHORT_PPO = "--env_type=classic_control --nsteps=32 --nminibatches=1"
SMALL_HER = "--num_env=16 --layers=2 --hidden=128 --batch_size=128 --n_cycles=25 --n_test_rollouts=3"
PUSH_STOP = "--eval_interval=4e4 --eval_episodes=20 --target_return=-15"
# The presets were tuned on seeds from 100 up.
TASKS = [
    Task("ppo2", "CartPole-v1", 100_000, 5),
    Task("ppo2", "Acrobot-v1", 100_000, 3),
    Task("ppo2", "Pendulum-v1", 300_000, 3),
    Task("ppo2", "FrozenLake-v1", 300_000, 3),
    Task("ppo2", "Taxi-v4", 500_000, 3),
    Task("ppo2", "LunarLander-v3", 500_000, 3),
    *(Task(alg, "CartPole-v1", 200_000, 5) for alg in ("a2c", "acer", "acktr", "ppo1", "trpo_mpi")),
    *(Task("ppo2", BLIND, 150_000, 3, f"{SHORT_PPO} --network={name}") for name in ("lstm --nlstm=64", "mlp")),
    Task("rnd", "CartPole-v1", 100_000, 1),
    *(Task(alg, LOCK, 100_000, 3) for alg in ("rnd", "ppo2")),
    Task("ppo2", LOCK, 100_000, 3, "--env_type=classic_control --ent_coef=0.01"),  # rnd's settings of PPO
    Task("deepq", "CartPole-v1", 100_000, 5),
    Task("r2d2", "CartPole-v1", 100_000, 3),
    *(Task(alg, "tests.r2d2.envs:DelayedCue-v0", 60_000, 3, episodes=200) for alg in ("r2d2", "deepq")),
    *(Task(alg, "CartPole-v1", 200_000, 3) for alg in ("c51", "qrdqn", "iqn", "rainbow")),
    *(Task(alg, "Pendulum-v1", 30_000, 5, episodes=100) for alg in ("ddpg", "sac", "td3")),
    Task("d4pg", "Pendulum-v1", 50_000, 3, episodes=100),
    Task("d4pg", "dm_control/cartpole-balance-v0", 40_000, 3),
    Task("mpo", "CartPole-v1", 200_000, 3),
    Task("mpo", "Pendulum-v1", 50_000, 3, episodes=100),
    Task("mpo", "dm_control/cartpole-balance-v0", 50_000, 3),
    Task("sac", "HalfCheetah-v5", 100_000, 1),
    Task("her", "FetchReach-v4", 20_000, 5, episodes=100),
    Task("her", "FetchPush-v4", 1_000_000, 1, "--num_env=4 --n_test_rollouts=1", 100, ranks=2, stop_flags=PUSH_STOP),
    *(Task("her", BITS, 60_000, 1, f"{SMALL_HER} --replay_strategy={way}", 100) for way in ("future", "none")),
]


def train(task: Task, seed: int, folder: Path) -> None:
    mpiexec = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or "mpiexec"
    launcher = [mpiexec, "-n", str(task.ranks)] if task.ranks > 1 else []
    flags = [f"--alg={task.alg}", f"--env={task.env}", f"--num_timesteps={task.steps}", f"--seed={seed}"]
    command = [*launcher, sys.executable, "-m", "baselines.run", *flags, *task.flags.split(), *task.stop_flags.split()]
    subprocess.run([*command, f"--log_path={folder}", "--resume"], check=True, stdout=subprocess.DEVNULL, cwd=ROOT)


def score(task: Task, folder: Path) -> dict[str, float]:
    resolve_id(task.env)
    model = baselines.load(folder)
    best, sampled = (baselines.evaluate(model, None, task.episodes, seed=1000, deterministic=d) for d in (True, False))
    episodes = bench.load_results(folder)
    figures = {
        **({"stopped_at": episodes["l"].sum()} if task.stop_flags else {}),
        "last_100_training": episodes["r"].tail(100).mean(),
        "deterministic": best.returns.mean(),
        "sampled": sampled.returns.mean(),
        **({} if best.successes is None else {"success_rate": best.successes.mean()}),
    }
    return {name: round(float(value), 2) for name, value in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tasks", default="*", help="Patterns for 'ALG ENV FLAGS', with commas. Default: all.")
    parser.add_argument("--jobs", type=int, default=1, help="Trainings at once. Default: 1.")
    parser.add_argument("--output", type=Path, default=ROOT / "benchmarks" / "results" / "scores.json")
    parser.add_argument("--runs", type=Path, default=ROOT / "runs" / "scores", help="Where unfinished runs are kept.")
    args = parser.parse_args()
    tasks = [task for task in TASKS if any(fnmatch.fnmatch(task.name, each) for each in args.tasks.split(","))]
    if not tasks:
        parser.error(f"the tasks are {', '.join(task.name for task in TASKS)}")
    sys.path.insert(0, os.fspath(ROOT))  # some of the envs are those of the tests
    saved = json.loads(args.output.read_text()) if args.output.exists() else {}
    one_at_a_time = threading.Lock()

    def measure(task: Task, seed: int) -> None:
        by_seed = saved.setdefault(task.name, {"steps": task.steps, "by_seed": {}})["by_seed"]
        if str(seed) not in by_seed:
            folder = args.runs.absolute() / f"{task.name.replace(' ', '_')}-{seed}"
            train(task, seed, folder)
            with one_at_a_time:
                by_seed[str(seed)] = score(task, folder)
                args.output.write_text(json.dumps(saved, indent=2, sort_keys=True) + "\n")
            shutil.rmtree(folder)

    with ThreadPoolExecutor(args.jobs) as pool:
        for job in [pool.submit(measure, task, seed) for task in tasks for seed in range(task.seeds)]:
            job.result()
    for task in tasks:
        results = [result for _, result in sorted(saved[task.name]["by_seed"].items())]
        print(task.name)
        for name in results[0]:
            values = [result[name] for result in results]
            print(f"  {name:<20}mean {statistics.mean(values):9.2f}  of {values}")


if __name__ == "__main__":
    main()
