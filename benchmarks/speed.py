"""Training speed beside Stable-Baselines3 and SBX, with equal networks and settings.

    python benchmarks/speed.py [--rows cartpole,cheetah] [--peer_python PATH] [--repeats 3]

Every measurement is a new process that prints a line after each update, timed from outside. Ours is the real
command, with its monitor and log files. Contestants take turns, and each figure is the median of the repeats.
Run nothing else meanwhile.
"""

import argparse
import contextlib
import json
import os
import platform
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

HERE = Path(__file__).parent
UPDATE_MARK = "misc/nupdates"
WARM_UP_UPDATES = 2


@dataclass(frozen=True)
class Row:
    env: str
    updates: int
    peer_updates: int
    num_env: int = 1
    nsteps: int = 2048
    nminibatches: int = 32
    noptepochs: int = 10
    is_atari: bool = False
    also_two_ranks: bool = False


ROWS = {
    "cartpole": Row("CartPole-v1", updates=100, peer_updates=6),
    "cheetah": Row("HalfCheetah-v5", updates=30, peer_updates=6, also_two_ranks=True),
    "pong": Row("PongNoFrameskip-v4", 8, 5, num_env=8, nsteps=128, nminibatches=4, noptepochs=4, is_atari=True),
}


@dataclass(frozen=True)
class Contestant:
    library: str
    variant: str
    command: list[str]
    steps_per_update: int


@dataclass(frozen=True)
class Measurement:
    start_up_seconds: float
    """From launch to the end of the first update: imports, building and compiling."""
    steps_per_second: float
    peak_megabytes: float
    """Resident memory, summed over the process and its children."""


def contestants(row: Row, peer_python: str, folder: str) -> list[Contestant]:
    batch, cores = row.num_env * row.nsteps, os.cpu_count() or 1

    def ours(ranks: int) -> Contestant:
        flags = {
            "env": row.env,
            "num_timesteps": row.updates * batch * ranks,
            "num_env": row.num_env,
            "nsteps": row.nsteps,
            "nminibatches": row.nminibatches,
            "noptepochs": row.noptepochs,
            "value_network": "shared" if row.is_atari else "copy",
            "lr": 3e-4,
            "ent_coef": 0,
            "cliprange": 0.2,
            "cliprange_vf": 0.2,
            "normalize": False,
            "log_interval": 1,
            "seed": 0,
            "log_path": folder,
        }
        mpiexec = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or "mpiexec"
        launcher = [mpiexec, "-n", str(ranks)] if ranks > 1 else []
        command = [*launcher, sys.executable, "-m", "baselines.run", *(f"--{k}={v}" for k, v in flags.items())]
        return Contestant("baselines" if ranks == 1 else f"baselines, {ranks} ranks", "", command, batch * ranks)

    def peer(library: str, threads: int, workers: bool = False) -> Contestant:
        settings = json.dumps({**asdict(row), "library": library, "threads": threads, "workers": workers})
        variant = f"{threads} thread{'s' * (threads > 1)}{', workers' * workers}"
        return Contestant(library, variant, [peer_python, str(HERE / "speed_peer.py"), settings], batch)

    field = [ours(1), *([ours(2)] if row.also_two_ranks else [])]
    for threads in sorted({1, min(2, cores), cores}):
        field.append(peer("Stable-Baselines3", threads))
        field.append(peer("Stable-Baselines3", threads, workers=True) if row.is_atari else peer("SBX", threads))
    bare_env = [sys.executable, str(HERE / "speed_env.py"), row.env, str(batch)]
    return [*field, Contestant("env alone", "", bare_env, batch)]


def measure(contestant: Contestant) -> Measurement:
    with tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(contestant.command, stdout=subprocess.PIPE, stderr=errors, text=True)
        memory: list[int] = []
        watcher = threading.Thread(target=watch_memory, args=(process, memory))
        watcher.start()
        times = [time.perf_counter() - start for line in process.stdout or () if UPDATE_MARK in line]
        watcher.join()
        if process.returncode or len(times) <= WARM_UP_UPDATES:
            errors.seek(0)
            sys.exit(f"{contestant.library} failed. The peers come with the bench extra.\n{errors.read()[-2000:]}")
    steady = times[WARM_UP_UPDATES - 1 :]
    speed = (len(steady) - 1) * contestant.steps_per_update / (steady[-1] - steady[0])
    return Measurement(times[0], speed, max(memory) / 1e6)


def watch_memory(process: subprocess.Popen[str], readings: list[int]) -> None:
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            parent = psutil.Process(process.pid)
            readings.append(sum(member.memory_info().rss for member in (parent, *parent.children(recursive=True))))
        time.sleep(0.5)


def run_row(row: Row, peer_python: str, repeats: int) -> dict[str, dict]:
    """For each library, the medians of its fastest variant."""
    with tempfile.TemporaryDirectory() as folder:
        field = contestants(row, peer_python, folder)
        rounds = [[measure(contestant) for contestant in field] for _ in range(repeats)]
    best: dict[str, dict] = {}
    for contestant, repeated in zip(field, zip(*rounds, strict=True), strict=True):
        medians = {name: round(statistics.median(getattr(m, name) for m in repeated), 1) for name in vars(repeated[0])}
        if medians["steps_per_second"] > best.get(contestant.library, {}).get("steps_per_second", 0):
            speeds = [round(m.steps_per_second) for m in repeated]
            best[contestant.library] = {"variant": contestant.variant, **medians, "each_repeat": speeds}
    return best


def print_row(row: Row, results: dict[str, dict]) -> None:
    ours = results["baselines"]["steps_per_second"]
    print(f"\n{row.env}, {row.num_env} env(s)")
    print(f"{'':<40}{'steps/s':>9}{'ours / it':>11}{'start-up s':>12}{'peak MB':>9}")
    for library, result in results.items():
        speed = result["steps_per_second"]
        print(
            f"{library + ' ' + result['variant']:<40}{speed:>9,.0f}{ours / speed:>11.2f}"
            f"{result['start_up_seconds']:>12.1f}{result['peak_megabytes']:>9,.0f}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", default=",".join(ROWS), help="Default: %(default)s.")
    parser.add_argument("--peer_python", default=sys.executable, help="The Python that has the peers.")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--output", type=Path, default=HERE / "results" / "speed.json")
    args = parser.parse_args()
    if not set(args.rows.split(",")) <= set(ROWS):
        parser.error(f"the rows are {', '.join(ROWS)}")
    saved = json.loads(args.output.read_text()) if args.output.exists() else {}
    machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    for name in args.rows.split(","):
        results = run_row(ROWS[name], args.peer_python, args.repeats)
        print_row(ROWS[name], results)
        saved[name] = {"settings": asdict(ROWS[name]), "machine": machine, "results": results}
        args.output.parent.mkdir(parents=True, exist_ok=True)
        args.output.write_text(json.dumps(saved, indent=2) + "\n")


if __name__ == "__main__":
    main()
