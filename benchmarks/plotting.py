"""Time and peak memory of loading and plotting 10 and 100 runs: python benchmarks/plotting.py"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

COUNTS = (10, 100)
WAYS = ("baselines plot", "plot_util")


def write_runs(root: Path, count: int, episodes: int) -> list[str]:
    """Five experiments, whose seeds take turns."""
    rng, folders = np.random.default_rng(0), []
    for number in range(count):
        lengths = rng.integers(10, 500, episodes)
        returns = (1 + number % 5) * np.log1p(np.arange(episodes)) + rng.normal(0, 5, episodes)
        (folder := root / f"experiment{number % 5}-{number}").mkdir()
        table = np.column_stack([returns, lengths, lengths.cumsum() / 1e4])
        header = '# {"t_start": 0, "env_id": "CartPole-v1"}\nr,l,t'
        np.savetxt(folder / "0.0.monitor.csv", table, "%.6f,%d,%.6f", header=header, comments="")
        folders.append(str(folder))
    return folders


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def measure(way: str, output: str, folders: list[str]) -> tuple[float, float]:
    """Seconds and peak megabytes, beyond those of the imports."""
    import matplotlib.pyplot  # noqa: F401

    from baselines._cli import plot
    from baselines.common import plot_util

    start, memory = time.perf_counter(), peak_megabytes()
    if way == "plot_util":
        figure, _ = plot_util.plot_results(plot_util.load_results(folders), average_group=True, split_fn=None)
        figure.savefig(output)
    else:
        plot.main([*folders, "-o", output])
    return time.perf_counter() - start, peak_megabytes() - memory


def measure_in_new_process(way: str, output: Path, folders: list[str]) -> list[float]:
    command = [sys.executable, __file__, "--measure", way, str(output), *folders]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=100_000, help="in each run")
    parser.add_argument("--repeats", type=int, default=3, help="the table shows their median")
    parser.add_argument("--measure", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        way, output, *folders = options.measure
        print(json.dumps(measure(way, output, folders)))
        return
    print(f"| Way | {' | '.join(f'{count} runs' for count in COUNTS)} | Time ratio | Memory ratio |\n{'|---' * 5}|")
    with tempfile.TemporaryDirectory() as root:
        folders = write_runs(Path(root), max(COUNTS), options.episodes)
        for way in WAYS:
            rounds = [
                [measure_in_new_process(way, Path(root, "curves.png"), folders[:count]) for count in COUNTS]
                for _ in range(options.repeats)
            ]
            few, many = np.median(rounds, axis=0)
            cells = [f"{seconds:.1f} s, {megabytes:.0f} MB" for seconds, megabytes in (few, many)]
            print(f"| `{way}` | {' | '.join(cells)} | {many[0] / few[0]:.1f} | {many[1] / few[1]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
