"""Scores of the command line's presets: a sweep for each task, and then an evaluation of each saved model.

    python benchmarks/scores.py [--tasks 'sac *,* CartPole-v1'] [--jobs 2]

It goes on where it stopped, and prints the rows of the tables in docs/reference/scores.md.
"""

import argparse
import fnmatch
import os
import shlex
import statistics
import sys

from result_files import add_results
from sweeps import ROOT, Finished, Task, add_sweep_flags, mean_and_range, train

import baselines
from baselines._envs.ids import resolve_id

EVALUATION_SEED = 1000
BLIND, BITS = "tests.envs:BlindCartPole-v0", "tests.her.envs:BitFlip-v0"
DISCRETE_BITS, HINDSIGHT = "tests.her.envs:DiscreteBitFlip-v0", "--hindsight=future"
LOCK = "tests.rnd.envs:CombinationLock-v0"
SHORT_PPO = ("--env_type=classic_control", "--nsteps=32", "--nminibatches=1")
SMALL_HER = ("--num_env=16", "--layers=2", "--hidden=128", "--batch_size=128", "--n_cycles=25", "--n_test_rollouts=3")
SHORT_CAR = ('--env_kwargs={"max_episode_steps":200}', "--noise_hold=0")
LASTING_SDE = ("--use_sde", "--sde_sample_freq=128")
PONG = ("--num_env=4", "--lr=2.5e-4", "--noptepochs=3")  # two ranks make the preset's 8 envs
PUSH = ("--num_env=4", "--n_test_rollouts=1", "--eval_interval=4e4", "--eval_episodes=20", "--target_return=-15")
LIGHT = ("--preset=false", "--num_hidden=128", "--batch_size=128", "--lr=1e-3", "--learning_starts=5000")
DROQ = ("--critic_dropout=0.01", "--critic_layer_norm=true")
UNTIL_UPRIGHT = ("--eval_interval=250", "--eval_episodes=10", "--target_return=-250")
STRETCHED, SMALL_SIMBA = "tests.sac.envs:StretchedPendulum-v0", ("--network=simba", "--num_hidden=16")
LAGGED = ("CartPole-v1", 200_000, ()), ("CartPole-v1", 200_000, ("--num_env=64",)), ("Pendulum-v1", 300_000, ())
# The presets were tuned on seeds from 100 up.
TASKS = [
    Task("ppo2", "CartPole-v1", 100_000, 5),
    *(Task(alg, "CartPole-v1", 200_000, 5) for alg in ("ppo1", "a2c", "acer", "acktr", "trpo_mpi")),
    Task("rnd", "CartPole-v1", 100_000, 3),
    Task("deepq", "CartPole-v1", 100_000, 5),
    *(Task(alg, "CartPole-v1", 200_000, 3) for alg in ("c51", "qrdqn", "iqn", "rainbow")),
    Task("r2d2", "CartPole-v1", 100_000, 3),
    *(Task(alg, "CartPole-v1", 200_000, 3, ("--actors=2",), ranks=3) for alg in ("impala", "apex")),
    *(
        Task("impala", env, steps, 3, ("--lag=4", *flags, f"--vtrace={corrects}"))
        for env, steps, flags in LAGGED
        for corrects in ("true", "false")
    ),
    Task("impala", "Pendulum-v1", 300_000, 3, ("--lag=1",)),
    Task("r2d2", "tests.r2d2.envs:DelayedCue-v0", 60_000, 3, ("--actors=2",), 200, ranks=3),
    Task("mappo", "mpe2.simple_spread_v4", 1_000_000, 3, episodes=300),
    Task("decentralized", "mpe2.simple_spread_v4", 100_000, 3, ('--agents={"*":"deepq"}',), 300),
    Task("pqn", "CartPole-v1", 1_000_000, 3),
    Task("pqn", "MinAtar/Breakout-v1", 1_000_000, 3, episodes=100),
    *(Task(alg, "Pendulum-v1", 30_000, 5, episodes=100) for alg in ("ddpg", "td3", "sac")),
    *(Task(alg, "Pendulum-v1", 50_000, 3, episodes=100) for alg in ("d4pg", "mpo")),
    Task("her", "FetchReach-v4", 20_000, 5, episodes=100),
    Task("ppo2", "PongNoFrameskip-v4", 3_000_000, 1, PONG, ranks=2),
    Task("ppo2", "Acrobot-v1", 100_000, 3),
    *(Task(alg, "Pendulum-v1", 300_000, 3) for alg in ("ppo2", "a2c")),
    Task("ppo2", "MountainCarContinuous-v0", 100_000, 3),
    Task("ppo2", "Pendulum-v1", 300_000, 3, ("--use_sde",)),
    *(Task("ppo2", "MountainCarContinuous-v0", 100_000, 3, (flag,)) for flag in ("--use_sde", "--noise_hold=0")),
    *(Task("ppo2", "MountainCarContinuous-v0", 50_000, 3, (*SHORT_CAR, *flags)) for flags in (LASTING_SDE, ())),
    Task("ppo2", "FrozenLake-v1", 300_000, 3, episodes=2000),
    Task("ppo2", "Taxi-v4", 500_000, 3, episodes=500),
    Task("ppo2", "LunarLander-v3", 500_000, 3),
    Task("mpo", "CartPole-v1", 200_000, 3),
    Task("mpo", "dm_control/cartpole-balance-v0", 50_000, 3),
    Task("d4pg", "dm_control/cartpole-balance-v0", 40_000, 3),
    *(Task("sac", f"{name}-v5", 1_000_000, 2) for name in ("HalfCheetah", "Hopper", "Walker2d")),
    Task("sac", "Ant-v5", 1_000_000, 1),
    *(Task("td3", f"{name}-v5", 150_000, 3) for name in ("Ant", "Hopper")),
    *(Task(alg, "HalfCheetah-v5", 100_000, 1, LIGHT) for alg in ("sac", "tqc")),
    Task("crossq", "HalfCheetah-v5", 100_000, 1, (*LIGHT, "--critic_hidden=256")),
    Task("sac", "HalfCheetah-v5", 100_000, 1, (*DROQ, "--gradient_steps=5", "--policy_delay=5", *LIGHT)),
    *(Task(alg, "Pendulum-v1", 15_000, 3, episodes=100) for alg in ("tqc", "crossq")),
    *(Task("sac", "MountainCarContinuous-v0", 20_000, 3, flags) for flags in (("--use_sde=true",), ())),
    Task("sac", "Pendulum-v1", 8000, 3, UNTIL_UPRIGHT),
    Task("sac", "Pendulum-v1", 8000, 3, (*DROQ, "--gradient_steps=20", "--policy_delay=20", *UNTIL_UPRIGHT)),
    Task("sac", "Pendulum-v1", 8000, 3, (*SMALL_SIMBA, *UNTIL_UPRIGHT)),
    *(Task("sac", STRETCHED, 8000, 3, ("--env_type=classic_control", *x, *UNTIL_UPRIGHT)) for x in (SMALL_SIMBA, ())),
    Task("ppo2", BLIND, 150_000, 3, (*SHORT_PPO, "--network=lstm", "--nlstm=64")),
    Task("ppo2", BLIND, 150_000, 3, (*SHORT_PPO, "--network=mlp")),
    *(Task(alg, "tests.r2d2.envs:DelayedCue-v0", 60_000, 3, episodes=200) for alg in ("r2d2", "deepq")),
    *(Task(alg, LOCK, 100_000, 3) for alg in ("rnd", "ppo2")),
    Task("ppo2", LOCK, 100_000, 3, ("--env_type=classic_control", "--ent_coef=0.01")),  # rnd's settings of PPO
    *(Task("her", BITS, 60_000, 1, (*SMALL_HER, f"--replay_strategy={way}"), 100) for way in ("future", "none")),
    *(Task(alg, "FetchReach-v4", 5000, 3, (HINDSIGHT,), 100) for alg in ("tqc", "sac", "td3", "crossq")),
    *(Task("deepq", DISCRETE_BITS, 30_000, 3, (HINDSIGHT, f"--replay_k={k}"), 100) for k in (4, 0)),
    Task("her", "FetchPush-v4", 1_000_000, 1, PUSH, 100, ranks=2),
]


def figures_of(run: Finished, episodes: int) -> dict[str, float]:
    scores = baselines.evaluate(baselines.load(run.folder), None, episodes, seed=EVALUATION_SEED)
    figures = {"steps": run.steps, "seconds": run.seconds, "training": run.score, "saved": scores.returns.mean()}
    figures |= {} if scores.successes is None else {"success_rate": scores.successes.mean()}
    return {name: round(float(value), 2) for name, value in figures.items()}


def table_row(task: Task, by_seed: dict[str, dict[str, float]]) -> str:
    def column(name: str) -> list[float]:
        return [figures[name] for figures in by_seed.values() if name in figures]

    saved, seconds = mean_and_range(column("saved")), statistics.median(column("seconds"))
    if successes := column("success_rate"):
        saved += f", {statistics.mean(successes):.0%} successes"
    time = f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
    cells = task.alg, task.env.rpartition(":")[2], f"{statistics.median(column('steps')):,.0f}", str(task.seeds)
    launcher = f"mpiexec -n {task.ranks} " * (task.ranks > 1)
    command = f"`{launcher}baselines {shlex.join(task.command)} --log_path=runs/{task.alg}`"
    return "| " + " | ".join([*cells, mean_and_range(column("training")), saved, time, command]) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tasks", default="*", help="Patterns for 'ALG ENV FLAGS', with commas. Default: all.")
    add_sweep_flags(parser, "scores")
    args = parser.parse_args()
    tasks = [task for task in TASKS if any(fnmatch.fnmatch(task.name, each) for each in args.tasks.split(","))]
    if not tasks:
        parser.error(f"the tasks are {', '.join(task.name for task in TASKS)}")
    sys.path.insert(0, os.fspath(ROOT))  # some of the envs are those of the tests
    rows = []
    for task in tasks:
        runs = train(task, args.runs / task.folder_name, args.jobs)
        resolve_id(task.env)
        by_seed = {run.seed: figures_of(run, task.episodes) for run in runs}
        add_results(args.output, {task.name: by_seed})
        rows.append(table_row(task, by_seed))
    print(*rows, sep="\n")


if __name__ == "__main__":
    main()
