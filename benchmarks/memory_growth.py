"""Whether memory stays flat: the peak up to a tenth of a run, and over all of it, for the rows of speed.py.

    python benchmarks/memory_growth.py [--rows cartpole,pong]

Replays are small enough to be full after the first tenth. Memory is resident, summed over the process and its workers.
"""

import argparse
import contextlib
import dataclasses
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_rows_flag(parser, list(STEPS))
    add_output_flag(parser, "memory_growth")
    args = parser.parse_args()
    for name in args.rows:
        figures = measure(name)
        add_results(args.output, {name: figures})
        print(name, figures, flush=True)


if __name__ == "__main__":
    main()
