"""Kills a run with SIGKILL at random moments, resumes it each time, and compares it with an unbroken run.

    python benchmarks/kill_and_resume.py [--kills 50] [--ranks 2] [--env HalfCheetah-v5]

The run writes a checkpoint at every second update. The kills take turns: in the middle of a write, at any moment
of training, and just after the resume has been announced.
"""

import argparse
import contextlib
import csv
import random
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
import safetensors.numpy

STEPS_PER_UPDATE = 1024
UPDATES_PER_KILL = 8


def command(args: argparse.Namespace, folder: Path) -> list[str]:
    mpiexec = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or "mpiexec"
    flags = {
        "env": args.env,
        "num_env": 2,
        "nsteps": STEPS_PER_UPDATE // (2 * args.ranks),
        "num_timesteps": STEPS_PER_UPDATE * UPDATES_PER_KILL * (args.kills + 1),
        "checkpoint_interval": 2 * STEPS_PER_UPDATE,
        "log_interval": 1,
        "seed": 0,
        "log_path": folder,
    }
    launcher = [mpiexec, "-n", str(args.ranks)] if args.ranks > 1 else []
    return [*launcher, sys.executable, "-m", "baselines.run", "--resume", *(f"--{k}={v}" for k, v in flags.items())]


def wait_for(text: str, lines: Iterator[str], times: int = 1) -> None:
    for _ in range(times):
        if not any(text in line for line in lines):
            sys.exit("The run ended before it was killed.")


def is_writing(folder: Path) -> bool:
    with contextlib.suppress(OSError):  # an old checkpoint may go while we look
        return any(not (path / "run.safetensors").exists() for path in (folder / "checkpoints").glob("step-*"))
    return True


def kill_once(arguments: list[str], folder: Path, kind: int, rng: random.Random) -> bool:
    """Whether the kill left a checkpoint half-written."""
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        lines = iter(process.stdout or ())
        wait_for(", seed 0: ", lines)
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
        if kind < 2:
            wait_for("misc/nupdates", lines, rng.randint(2, 5))
        while kind == 0 and not is_writing(folder) and process.poll() is None:
            time.sleep(0.0002)
        time.sleep(rng.uniform(0, (0.004, 0.05, 0.5)[kind]))
        for member in reversed(family):
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
    return is_writing(folder)


def columns(path: Path, wanted: tuple[str, ...]) -> list[list[str]]:
    with open(path, newline="") as file:
        rows = csv.DictReader(line for line in file if not line.startswith("#"))
        return [[row[name] for name in wanted] for row in rows]


def results(folder: Path) -> dict[str, object]:
    arrays = safetensors.numpy.load_file(folder / "model.safetensors")
    return {
        "weights": {name: np.ascontiguousarray(array).tobytes() for name, array in arrays.items()},
        "episodes": {path.name: columns(path, ("r", "l")) for path in folder.glob("*.monitor.csv")},
        "progress": columns(folder / "progress.csv", ("misc/total_timesteps", "eprewmean", "loss/value_loss")),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--ranks", type=int, default=1)
    parser.add_argument("--env", default="CartPole-v1")
    args, rng = parser.parse_args(), random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        unbroken, broken = Path(scratch, "unbroken"), Path(scratch, "broken")
        subprocess.run(command(args, unbroken), check=True, stdout=subprocess.DEVNULL)
        torn = sum(kill_once(command(args, broken), broken, kill % 3, rng) for kill in range(args.kills))
        subprocess.run(command(args, broken), check=True, stdout=subprocess.DEVNULL)
        expected, found = results(unbroken), results(broken)
    print(f"{args.kills} kills, of which {torn} left a checkpoint half-written")
    for name in expected:
        print(f"{name}: {'identical' if found[name] == expected[name] else 'DIFFERENT'}")
    sys.exit(found != expected)


if __name__ == "__main__":
    main()
