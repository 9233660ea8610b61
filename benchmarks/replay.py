"""The replay store's memory on Atari frames, and its sampling time at two sizes.

    python benchmarks/replay.py [--steps 1e6]

The frames are noise, so that no two are equal: a real game needs less. It takes as much memory and disk as it reports.
"""

import argparse
import json
import resource
import statistics
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import psutil
from result_files import add_output_flag, add_results

from baselines._replay.table import Column
from baselines._storage.checkpoints import CHECKPOINT_FORMAT
from baselines.kit.replay import ObsLayout, Replay

# Lives this short are those of an untrained Breakout agent. Each costs one more frame.
EPISODE_STEPS = 35
ENDS = {"actions": 0, "rewards": 0, "is_terminal": False}


def atari_memory(steps: int) -> dict[str, float]:
    """In GB above what the process held before, for a store that has wrapped around."""
    before, rng = psutil.Process().memory_info().rss, np.random.default_rng(0)
    store = Replay(steps, 1, ObsLayout((84, 84, 4), np.uint8), Column((), np.int32), alpha=0.6)
    stack = blank = np.zeros((1, 84, 84, 4), np.uint8)

    def pushed(older: np.ndarray) -> np.ndarray:
        newer = np.empty_like(older)
        newer.reshape(-1)[:-1] = older.reshape(-1)[1:]
        newer[..., -1] = rng.bit_generator.random_raw(84 * 84 // 8).view(np.uint8).reshape(84, 84)
        return newer

    for step in range(steps + steps // 20):
        stack = pushed(blank) if step % EPISODE_STEPS == 0 else stack
        following = pushed(stack)
        store.add(obs=stack, next_obs=following, is_last=(step + 1) % EPISODE_STEPS == 0, **ENDS)
        stack = following
    held, start = psutil.Process().memory_info().rss - before, time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        CHECKPOINT_FORMAT.write(Path(folder, "replay"), store.get_state())
        seconds, on_disk = time.perf_counter() - start, Path(folder, "replay").stat().st_size
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before
    sizes = {"held_gb": held, "peak_with_checkpoint_gb": peak, "file_gb": on_disk}
    return {"steps": steps, **{name: round(size / 1e9, 3) for name, size in sizes.items()}, "write_s": round(seconds)}


def sampling_microseconds() -> dict[str, dict[str, float]]:
    """For a batch of 256 of HalfCheetah's transitions. The sizes take turns."""
    rng, stores = np.random.default_rng(0), {}
    for size in (100_000, 1_000_000):
        store = stores[size] = Replay(size, 1000, ObsLayout((17,), np.float32), Column((6,)), alpha=0.6)
        while len(store) < size:
            store.add(obs=1, next_obs=2, is_last=False, **ENDS)
        store.priorities.update(np.arange(size), rng.exponential(size=size))
    ways = {
        "uniform": lambda store: store.transitions(store.uniform_slots(rng, (256,)), 0.99),
        "uniform, 3-step": lambda store: store.transitions(store.uniform_slots(rng, (256,)), 0.99, 3),
        "prioritised": lambda store: store.transitions(store.priorities.draw(rng.random(256), 0.4)[0], 0.99),
    }
    results = {}
    for name, sample in ways.items():
        rounds = [
            [timeit.timeit(lambda s=store, f=sample: f(s), number=500) * 2000 for store in stores.values()]
            for _ in range(7)
        ]
        medians = (round(statistics.median(times), 1) for times in zip(*rounds, strict=True))
        results[name] = dict(zip(map(str, stores), medians, strict=True))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=float, default=1e6, help="The size of the Atari replay. Default: 1e6.")
    parser.add_argument("--parts", default="atari,sampling", help="Default: %(default)s.")
    add_output_flag(parser, "replay")
    args = parser.parse_args()
    results = {}
    if "atari" in args.parts:
        results["atari"] = atari_memory(int(args.steps))
    if "sampling" in args.parts:
        results["sampling_microseconds"] = sampling_microseconds()
    add_results(args.output, results)
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
