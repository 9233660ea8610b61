"""Training speed beside Stable-Baselines3, sb3-contrib and SBX, with equal networks and settings.

    python benchmarks/speed.py [--rows cartpole,cheetah] [--peer_python PATH] [--repeats 3]

Every measurement is a new process that reports its steps now and then, timed from outside. Ours is the real
command, with its monitor and log files. Contestants take turns, and each figure is the median of the repeats.
Run nothing else meanwhile.
"""

import argparse
import contextlib
import csv
import itertools
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil
from limits import env_steps_per_second, flops_per_second, flops_per_step, least_seconds
from result_files import add_output_flag, add_results
from speed_rows import ROWS, Row, add_peer_flag, add_rows_flag
from sweeps import MPIEXEC


@dataclass(frozen=True)
class Contestant:
    library: str
    variant: str
    command: list[str]
    warm_up_steps: int
    progress_file: Path | None = None
    """Ours. Its tables round the steps, so they are read from this afterwards."""


@dataclass(frozen=True)
class Measurement:
    start_up_seconds: float
    """From launch to the first report: imports, building and compiling."""
    steps_per_second: float
    peak_megabytes: float
    """Resident memory, summed over the process and its children."""


def contestants(row: Row, peer_python: str, folder: str) -> list[Contestant]:
    cores = os.cpu_count() or 1

    def ours(ranks: int) -> Contestant:
        launcher = [MPIEXEC, "-n", str(ranks)] if ranks > 1 else []
        command = [*launcher, sys.executable, "-m", "baselines.run", *row.command_flags(folder, ranks)]
        name = "baselines" if ranks == 1 else f"baselines, {ranks} ranks"
        return Contestant(name, "", command, row.warm_up_steps * ranks, Path(folder, "progress.csv"))

    def peer(library: str, threads: int, workers: bool) -> Contestant:
        command = row.peer_command(peer_python, library=library, threads=threads, workers=workers)
        variant = f"{threads} thread{'s' * (threads > 1)}{', workers' * workers}"
        return Contestant(library, variant, command, row.warm_up_steps)

    field = [ours(1), *([ours(2)] if row.also_two_ranks else [])]
    for threads, library in itertools.product(sorted({1, min(2, cores), cores}), row.peers):
        field += [peer(library, threads, workers) for workers in {False, row.is_atari}]
    return field


def measure(contestant: Contestant, steps_key: str) -> Measurement:
    mark = f"| {steps_key} " if contestant.progress_file else "steps: "
    with tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(contestant.command, stdout=subprocess.PIPE, stderr=errors, text=True)
        memory: list[int] = []
        watcher = threading.Thread(target=watch_memory, args=(process, memory))
        watcher.start()
        reports = [(time.perf_counter() - start, line) for line in process.stdout or () if line.startswith(mark)]
        watcher.join()
        if process.returncode:
            errors.seek(0)
            sys.exit(f"{contestant.library} failed. The peers come with the bench extra.\n{errors.read()[-2000:]}")
    if contestant.progress_file:
        with open(contestant.progress_file, newline="") as progress:
            counts = [int(row[steps_key]) for row in csv.DictReader(progress)]
    else:
        counts = [int(line.removeprefix(mark)) for _, line in reports]
    (first_time, first_steps), *_, (last_time, last_steps) = (
        (seconds, steps)
        for (seconds, _), steps in zip(reports, counts, strict=True)
        if steps >= contestant.warm_up_steps
    )
    return Measurement(reports[0][0], (last_steps - first_steps) / (last_time - first_time), max(memory) / 1e6)


def watch_memory(process: subprocess.Popen[str], readings: list[int]) -> None:
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            parent = psutil.Process(process.pid)
            readings.append(sum(member.memory_info().rss for member in (parent, *parent.children(recursive=True))))
        time.sleep(0.5)


def is_contender(run: tuple[Contestant, list[Measurement]], runs: list[tuple[Contestant, list[Measurement]]]) -> bool:
    """A variant that is a fifth slower than its library's best in the first round is not repeated."""
    best = max(first.steps_per_second for other, (first, *_) in runs if other.library == run[0].library)
    return run[1][0].steps_per_second >= 0.8 * best


def run_row(row: Row, peer_python: str, repeats: int) -> dict[str, dict]:
    """For each library, the medians of its fastest variant. Then the env alone, and the physical limit."""
    with tempfile.TemporaryDirectory() as folder:
        field = contestants(row, peer_python, folder)
        runs = [(contestant, [measure(contestant, row.steps_key)]) for contestant in field]
        flops = flops_per_step(json.loads(Path(folder, "metadata.json").read_text()))
        runs = [run for run in runs if is_contender(run, runs)]
        for _, (contestant, repeated) in itertools.product(range(repeats - 1), runs):
            repeated.append(measure(contestant, row.steps_key))
    best: dict[str, dict] = {}
    for contestant, repeated in runs:
        medians = {name: round(statistics.median(getattr(m, name) for m in repeated), 1) for name in vars(repeated[0])}
        if medians["steps_per_second"] > best.get(contestant.library, {}).get("steps_per_second", 0):
            speeds = [round(m.steps_per_second) for m in repeated]
            best[contestant.library] = {"variant": contestant.variant, **medians, "each_repeat": speeds}
    env_speed = statistics.median(env_steps_per_second(row.env) for _ in range(repeats))
    best["env alone"] = {"steps_per_second": round(env_speed)}
    if flops is not None:
        env_speed *= (os.cpu_count() or 1) if row.is_atari else 1  # only there do workers pay
        limit = {"flops_per_step": round(flops), "gigaflops_per_second": round(flops_per_second() / 1e9)}
        best["limit"] = {"steps_per_second": round(1 / least_seconds(flops, env_speed)), **limit}
    return best


def print_row(row: Row, results: dict[str, dict]) -> None:
    ours = results["baselines"]["steps_per_second"]
    print(f"\n{row.flags['alg']}, {row.env}, {row.flags['num_env']} env(s)")
    print(f"{'':<40}{'steps/s':>9}{'ours / it':>11}{'start-up s':>12}{'peak MB':>9}")
    for library, result in results.items():
        speed = result["steps_per_second"]
        line = f"{library + ' ' + result.get('variant', ''):<40}{speed:>9,.0f}{ours / speed:>11.2f}"
        if "variant" in result:
            line += f"{result['start_up_seconds']:>12.1f}{result['peak_megabytes']:>9,.0f}"
        print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_rows_flag(parser)
    add_peer_flag(parser)
    parser.add_argument("--repeats", type=int, default=3)
    add_output_flag(parser, "speed")
    args = parser.parse_args()
    machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    for name in args.rows:
        results = run_row(ROWS[name], args.peer_python, args.repeats)
        print_row(ROWS[name], results)
        add_results(args.output, {name: {"settings": asdict(ROWS[name]), "machine": machine, "results": results}})


if __name__ == "__main__":
    main()
