"""The cost of a report on 100 runs, and how often its intervals hold the truth: python benchmarks/reporting.py"""

import json
import tempfile
import time
from pathlib import Path

import numpy as np
from plotting import peak_megabytes

from baselines._cli import report
from baselines._report.statistics import interquartile_mean

STEPS, METHODS, ENVS, SEEDS = 10**6, 5, 4, 5
TRIALS = 400


def write_sweep(root: Path, length: int) -> None:
    rng, ends = np.random.default_rng(0), np.arange(length, STEPS + 1, length)
    for env, method, seed in np.ndindex(ENVS, METHODS, SEEDS):
        (folder := root / f"Env{env}-v0" / f"method{method}-{seed}").mkdir(parents=True)
        returns = (1 + method) * np.log(ends) + rng.normal(0, 5, len(ends))
        table = np.column_stack([returns, np.full(len(ends), length), ends / 1e4])
        header = f"# {json.dumps({'t_start': 0, 'env_id': folder.parent.name})}\nr,l,t"
        np.savetxt(folder / "0.0.monitor.csv", table, "%.6f,%d,%.6f", header=header, comments="")


def coverage(envs: int, seeds: int) -> float:
    """Scores are standard normal, so the true interquartile mean is 0."""
    trials = np.random.default_rng(0).normal(size=(TRIALS, envs, seeds))
    return float(np.mean([low < 0 < high for low, high in (interquartile_mean(t).interval for t in trials)]))


def main() -> None:
    memory = peak_megabytes()
    for length in (1000, 20):
        with tempfile.TemporaryDirectory() as root:
            write_sweep(Path(root), length)
            page, start = Path(root, "report.html"), time.process_time()
            report.main([root, "-o", str(page)])
            cost = f"{time.process_time() - start:.1f} s of CPU, {peak_megabytes() - memory:.0f} MB"
            print(f"{STEPS // length:,} episodes a run: {cost}, a page of {page.stat().st_size / 1e3:.0f} kB")
    for envs in (1, 7):
        shares = (f"{coverage(envs, seeds):.0%} with {seeds} seeds" for seeds in (2, 3, 5, 10))
        print(f"Coverage on {envs} env{'s' * (envs > 1)}: {', '.join(shares)}")


if __name__ == "__main__":
    main()
