"""Where the time of a training step goes, for the rows of speed.py.

    python benchmarks/time_shares.py [--rows cartpole,cheetah]

A timer interrupts the real command every 5 ms, and the time since the last look goes to the innermost part that
is running. Start-up and warm-up are left out. Run nothing else meanwhile.
"""

import argparse
import collections
import contextlib
import io
import multiprocessing
import signal
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from types import FrameType

from result_files import add_output_flag, add_results
from speed_rows import ROWS, Row, add_rows_flag

PARTS = ("env", "wrappers", "acting", "update", "rest")
PART_OF_FUNCTION = {
    "WarpedSkip.step": "env",
    "Pool.receive": "env",  # the wait for the workers
    "VecEnv.step": "wrappers",
    "RolloutCollector.collect": "acting",
    "Replay.extend": "acting",
    "Collector.take": "acting",
    "Policy.act": "acting",
    "Replay.draw": "update",
    "Replay.sample": "update",
    "Replay.transitions": "update",
    "compile_update.<locals>.<lambda>": "update",
}


def part_of(frame: FrameType | None) -> str:
    while frame is not None:
        if frame.f_globals.get("__name__", "").startswith("gymnasium.envs."):
            return "env"
        if frame.f_code.co_qualname in PART_OF_FUNCTION:
            return PART_OF_FUNCTION[frame.f_code.co_qualname]
        frame = frame.f_back
    return "rest"


def microseconds_per_step(row: Row) -> dict[str, float]:
    from baselines import run
    from baselines._training.supervisor import Supervisor

    seconds: dict[str, float] = collections.defaultdict(float)
    finish_update, first_step, last_look = Supervisor.finish_update, None, 0.0

    def look(_: int, frame: FrameType | None) -> None:
        nonlocal last_look
        earlier, last_look = last_look, time.perf_counter()
        seconds[part_of(frame)] += last_look - earlier

    def finish_and_set_timer(self: Supervisor, *args: object, **kwargs: object) -> None:
        nonlocal first_step, last_look
        if self.steps >= self.total_steps:
            signal.setitimer(signal.ITIMER_REAL, 0)
        elif first_step is None and self.steps >= row.warm_up_steps:
            first_step, last_look = self.steps, time.perf_counter()
            signal.setitimer(signal.ITIMER_REAL, 5e-3, 5e-3)
        finish_update(self, *args, **kwargs)

    signal.signal(signal.SIGALRM, look)
    Supervisor.finish_update = finish_and_set_timer
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        run.main(row.command_flags(folder))
    return {part: round(1e6 * seconds[part] / (row.steps - first_step), 1) for part in PARTS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_rows_flag(parser, ["cartpole", "cheetah", "cartpole64", "pong", "deepq", "td3", "sac"])
    add_output_flag(parser, "time_shares")
    args = parser.parse_args()
    print(f"{'':<12}{'µs a step':>10}{''.join(f'{part:>10}' for part in PARTS)}")
    for name in args.rows:
        # A process for each, because TensorFlow's thread count is set once.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            times = process.submit(microseconds_per_step, ROWS[name]).result()
        total = sum(times.values())
        print(f"{name:<12}{total:>10,.1f}{''.join(f'{times[part] / total:>10.0%}' for part in PARTS)}", flush=True)
        add_results(args.output, {name: times})


if __name__ == "__main__":
    main()
