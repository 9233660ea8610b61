"""Whether memory stays flat: the peak up to a tenth of a run, and over all of it, for the rows of speed.py.

    python benchmarks/memory_growth.py [--rows cartpole,pong] [--calls 20]

Replays are small enough to be full after the first tenth. Memory is resident, summed over the process and its workers.
With --calls it measures instead what stays allocated for each `learn()` in one process whose model is dropped.
"""

import argparse
import contextlib
import ctypes
import dataclasses
import gc
import subprocess
import sys
import tempfile

import psutil
from result_files import add_output_flag, add_results
from speed_rows import ROWS, add_rows_flag

STEPS = {"cartpole": 2_048_000, "cheetah": 614_400, "pong": 40_960, "deepq": 100_000, "sac": 10_000}


def megabytes(process: psutil.Process) -> float:
    with contextlib.suppress(psutil.Error):
        return sum(member.memory_info().rss for member in (process, *process.children(recursive=True))) / 1e6
    return 0


def measure(name: str) -> dict[str, int]:
    row = dataclasses.replace(ROWS[name], steps=STEPS[name])
    small_replay = [f"--buffer_size={row.steps // 10}"] if "buffer_size" in row.flags else []
    first_tenth = whole = 0.0
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "baselines.run", *row.command_flags(folder), *small_replay]
        with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            for line in process.stdout:
                if line.startswith(f"| {row.steps_key} "):
                    whole = max(whole, megabytes(process))
                    first_tenth = whole if float(line.split("|")[2]) <= row.steps / 10 else first_tenth
        if process.returncode:
            sys.exit(f"The row {name} failed.")
    return {"steps": row.steps, "first_tenth_megabytes": round(first_tenth), "megabytes": round(whole)}


def allocated_megabytes() -> float:
    """By glibc's count. Resident memory swings by 100 MB as the allocator keeps or returns freed pages."""

    class Counts(ctypes.Structure):
        _fields_ = (("all", ctypes.c_size_t * 10),)

    count = ctypes.CDLL(None).mallinfo2
    count.restype = Counts
    gc.collect()
    gc.collect()
    in_mappings, in_heaps = (count().all[index] for index in (4, 7))
    return (in_mappings + in_heaps) / 1e6


def measure_calls(calls: int) -> dict[str, float]:
    """Megabytes for each call after the first. Another vf_coef makes another XLA program, which TensorFlow keeps."""
    from baselines import logger, ppo2, sac

    on_policy = {"env": "CartPole-v1", "total_timesteps": 64, "nsteps": 32, "preset": False}
    off_policy = {"env": "Pendulum-v1", "total_timesteps": 40, "learning_starts": 32, "preset": False}
    found = {}
    for name, learn in {
        "ppo2": lambda call: ppo2.learn(seed=call, **on_policy),
        "sac": lambda call: sac.learn(seed=call, **off_policy),
        "ppo2_new_settings": lambda call: ppo2.learn(vf_coef=1 + call, **on_policy),
    }.items():
        sizes = []
        for call in range(calls):
            with tempfile.TemporaryDirectory() as folder, logger.scoped_configure(folder, []):
                learn(call)
            sizes.append(allocated_megabytes())
        found[name] = round((sizes[-1] - sizes[0]) / (calls - 1), 2)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_rows_flag(parser, list(STEPS))
    add_output_flag(parser, "memory_growth")
    parser.add_argument("--calls", type=int, help="How often to call learn, at least twice.")
    args = parser.parse_args()
    if args.calls is not None:
        if args.calls < 2:
            parser.error("--calls must be at least 2")
        found = {"calls": args.calls, "megabytes_per_call": measure_calls(args.calls)}
        add_results(args.output, {"repeated_calls": found})
        print(found)
        return
    for name in args.rows:
        figures = measure(name)
        add_results(args.output, {name: figures})
        print(name, figures, flush=True)


if __name__ == "__main__":
    main()
