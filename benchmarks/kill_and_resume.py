"""Kills runs with SIGKILL at random moments, resumes each, and compares it with a run that was never killed.

    python benchmarks/kill_and_resume.py [--cases 'sac *,ppo2 *'] [--kills 6]

The cases cover every algorithm with its preset, and some with two ranks or with actors. The kills take turns: in the
middle of a checkpoint's write, during training, and just after the resume has been announced. The model's file, the
episodes and every logged number but the times must be the same.
"""

import argparse
import contextlib
import csv
import fnmatch
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
from result_files import add_output_flag, add_results
from sweeps import BASELINES, MPIEXEC, ROOT

from baselines._algorithms import ALGORITHMS
from baselines._storage.checkpoints import checkpoints_in

CHECKPOINTS_PER_KILL = 4
POLE, PENDULUM, SPREAD, PIXELS = "CartPole-v1", "Pendulum-v1", "mpe2.simple_spread_v4", "pixel_envs:Snow-v0"
TIMES = re.compile(r"second|time_elapsed|TimeElapsed|fps|duration|wait_share|^t$")
SMALL_IMAGES = ("--network=pixel_cnn", "--channels=4", "--num_hidden=16")
RECORDINGS = {"pole.npz": POLE, "pendulum.npz": PENDULUM, "snow.npz": PIXELS}


@dataclass(frozen=True)
class Case:
    alg: str
    env: str
    interval: int
    """The steps between checkpoints: at least one update's."""
    flags: tuple[str, ...] = ()
    ranks: int = 1

    @property
    def name(self) -> str:
        return " ".join([self.alg, self.env, *self.flags, *([f"on {self.ranks} ranks"] if self.ranks > 1 else [])])

    def command(self, folder: Path, kills: int) -> list[str]:
        launcher = [MPIEXEC, "-n", str(self.ranks)] if self.ranks > 1 else []
        start = ["pretrain"] if self.alg == "pretrain" else ["train", f"--alg={self.alg}", f"--env={self.env}"]
        steps = self.interval * CHECKPOINTS_PER_KILL * kills
        usual = [f"--num_timesteps={steps}", f"--checkpoint_interval={self.interval}", "--seed=0", "--resume"]
        return [*launcher, *BASELINES, *start, *usual, *self.flags, f"--log_path={folder}"]


EARLY = ("--learning_starts=300",)
SMALL_HER = ("--n_cycles=2", "--n_batches=4", "--n_test_rollouts=1", "--hidden=32")
CASES = [
    *(Case(alg, POLE, 512) for alg in ("a2c", "acer", "acktr", "impala")),
    *(Case(alg, POLE, 1024) for alg in ("ppo1", "ppo2", "option_critic", "pqn", "rnd", "vmpo")),
    Case("trpo_mpi", POLE, 2048),
    *(Case(alg, POLE, 256, EARLY) for alg in ("apex", "c51", "deepq", "iqn", "qrdqn", "r2d2", "rainbow")),
    *(Case(alg, PENDULUM, 64, EARLY) for alg in ("crossq", "d4pg", "mpo", "sac", "td3", "tqc")),
    Case("ddpg", PENDULUM, 100, (*EARLY, "--nb_epoch_cycles=4")),
    Case("her", "FetchReach-v4", 100, SMALL_HER),
    Case("bc", POLE, 100, ("--expert_path=pole.npz",)),
    Case("gail", POLE, 1024, ("--expert_path=pole.npz",)),
    *(Case(alg, PENDULUM, 100, ("--expert_path=pendulum.npz",)) for alg in ("cql", "iql", "td3_bc")),
    Case("sarsa", "MountainCar-v0", 512),
    Case("gp_control", PENDULUM, 10, ("--goal=[1,0,0]", "--nsteps=10", "--horizon=5", "--model_steps=10")),
    *(Case(alg, SPREAD, 128, ("--num_env=2",)) for alg in ("ippo", "mappo")),
    Case("decentralized", SPREAD, 128, ("--num_env=2", '--agents={"agent_0":"deepq","*":"ippo"}')),
    Case("pretrain", "atc", 8, ("--data=snow.npz", "--batch_size=32", *SMALL_IMAGES)),
    Case("ppo2", PIXELS, 128, ("--nsteps=128", "--auxiliary=vae", "--curiosity=icm", *SMALL_IMAGES)),
    Case("sac", "pixel_envs:Pointing-v0", 24, ("--learning_starts=50", "--random_shift=2", *SMALL_IMAGES)),
    # With ranks
    Case("ppo2", "Hopper-v5", 512, ("--nsteps=256", "--nminibatches=4"), ranks=2),
    Case("trpo_mpi", POLE, 1024, ("--timesteps_per_batch=512",), ranks=2),
    Case("vmpo", POLE, 512, ("--nsteps=32",), ranks=2),
    Case("deepq", POLE, 256, EARLY, ranks=2),
    Case("sac", PENDULUM, 64, EARLY, ranks=2),
    Case("her", "FetchReach-v4", 200, SMALL_HER, ranks=2),
    # With actors
    Case("impala", POLE, 512, ("--actors=2",), ranks=3),
    Case("ppo2", POLE, 1024, ("--actors=1", "--central_inference"), ranks=2),
    *(Case(alg, POLE, 256, ("--actors=1", *EARLY), ranks=2) for alg in ("apex", "r2d2")),
    Case("sac", PENDULUM, 64, ("--actors=1", *EARLY), ranks=2),
]
assert {case.alg for case in CASES} >= set(ALGORITHMS)


def record(file: str, scratch: Path) -> None:
    """The episodes of an untrained policy."""
    env, model = f"--env={RECORDINGS[file]}", f"{file}.model"
    small = SMALL_IMAGES if RECORDINGS[file] == PIXELS else ()
    run([*BASELINES, "train", env, "--num_timesteps=0", "--seed=0", *small, f"--save_path={model}"], scratch)
    run([*BASELINES, "record", model, env, "--episodes=30", "--stochastic", "--seed=0", "-o", file], scratch)


def run(command: list[str], scratch: Path) -> None:
    subprocess.run(command, check=True, cwd=scratch, stdout=subprocess.DEVNULL)


def newest(folder: Path) -> tuple[int, bool]:
    """The steps of the newest checkpoint, and whether it is whole."""
    return next(((each.steps, each.is_finished) for each in checkpoints_in(folder)), (0, True))


def kill_once(command: list[str], folder: Path, kind: int, rng: random.Random) -> bool:
    """Whether the run was still going."""
    out = folder.with_suffix(".out")
    with out.open("w") as file, subprocess.Popen(command, cwd=folder.parent, stdout=file) as process:
        while ", seed 0: " not in out.read_text() and process.poll() is None:
            time.sleep(0.02)
        if process.poll() is not None:
            return False
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
        for _ in range(rng.randint(2, 3) if kind < 2 else 0):
            steps = newest(folder)[0]
            while newest(folder)[0] <= steps and process.poll() is None:
                time.sleep(0.002)
        time.sleep(rng.uniform(0, (0.002, 0.06, 0.5)[kind]))
        for member in reversed(family):
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
    return process.returncode != 0 and not (folder / "model.safetensors").exists()


def table(path: Path) -> list[dict[str, str]]:
    with open(path, newline="") as file:
        rows = csv.DictReader(line for line in file if not line.startswith("#"))
        return [{name: cell for name, cell in row.items() if cell and not TIMES.search(name)} for row in rows]


def results(folder: Path) -> dict[str, object]:
    return {
        "model": (folder / "model.safetensors").read_bytes(),
        "episodes": {path.name: table(path) for path in folder.glob("*monitor.csv")},
        "progress": table(folder / "progress.csv"),
    }


def trial(case: Case, kills: int, scratch: Path) -> dict[str, object]:
    unbroken, broken = (Path(tempfile.mkdtemp(prefix=case.alg, dir=scratch)) for _ in range(2))
    for file in RECORDINGS:
        if file in case.name and not (scratch / file).exists():
            record(file, scratch)
    run(case.command(unbroken, kills), scratch)
    rng, killed, torn = random.Random(case.name), 0, 0
    for number in range(kills):
        killed += kill_once(case.command(broken, kills), broken, number % 3, rng)
        torn += not newest(broken)[1]
    run(case.command(broken, kills), scratch)
    expected, found = results(unbroken), results(broken)
    return {"kills": killed, "half_written": torn, "differences": [x for x in expected if found[x] != expected[x]]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", default="*", help="Patterns for 'ALG ENV FLAGS', with commas. Default: all.")
    parser.add_argument("--kills", type=int, default=6, help="For each case.")
    add_output_flag(parser, "kill_and_resume")
    args = parser.parse_args()
    cases = [case for case in CASES if any(fnmatch.fnmatch(case.name, each) for each in args.cases.split(","))]
    if not cases:
        parser.error(f"the cases are {', '.join(case.name for case in CASES)}")
    os.environ["PYTHONPATH"] = os.pathsep.join([str(ROOT), str(ROOT / "benchmarks")])  # for pixel_envs
    differ = False
    with tempfile.TemporaryDirectory() as scratch:
        for case in cases:
            found = trial(case, args.kills, Path(scratch))
            print(case.name, found, flush=True)
            add_results(args.output, {case.name: found})
            differ |= bool(found["differences"])
    sys.exit(differ)


if __name__ == "__main__":
    main()
