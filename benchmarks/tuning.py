"""Kill a study of 20 trials half way, start it again, and see that it repeats none and mends a poor learning rate.

python benchmarks/tuning.py [--seed=0] [--jobs=N]
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TRIALS = 20
STUDY = [
    *("--alg=ppo2", "--env=CartPole-v1", "--num_timesteps=8192", f"--trials={TRIALS}", "--eval_episodes=3"),
    '--start={"lr": 1}',  # one that is too low can still score well, since the likeliest action is evaluated
]


def results_in(output: str) -> list[str]:
    """The trials whose end the command has reported."""
    lines = (line.partition("] ")[2].split() for line in output.splitlines() if "] " in line)
    return [name for event, name, *_ in lines if event in ("finished", "pruned", "diverged") and "trials/" in name]


def files_of(root: Path, names: list[str]) -> dict[Path, int]:
    return {file: file.stat().st_mtime_ns for name in names for file in (root / name).glob("*.*")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    _, further_flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        root, start = Path(folder), time.monotonic()
        command = [sys.executable, "-m", "baselines", "tune", *STUDY, *further_flags, f"--log_path={root}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as first:
            output = ""
            for line in first.stdout or ():
                output += line
                if len(results_in(output)) >= TRIALS // 2:
                    first.kill()
        before = results_in(output)
        files = files_of(root, before)
        output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        after, usage = results_in(output), resource.getrusage(resource.RUSAGE_CHILDREN)
        repeated = set(before) & set(after)
        print(output, (root / "best.yaml").read_text(), (root / "trials.csv").read_text(), sep="\n")
        print(f"{len(before)} trials ended before the kill, and {len(after)} after it. {len(repeated)} were repeated.")
        print(f"{time.monotonic() - start:.0f} s, and {usage.ru_utime + usage.ru_stime:.0f} s of CPU time.")
        if repeated or files_of(root, before) != files or "beats the starting point" not in output:
            sys.exit("The study repeated a trial, or did not beat its starting point.")


if __name__ == "__main__":
    main()
