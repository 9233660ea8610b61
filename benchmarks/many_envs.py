"""How start-up grows with the number of envs: `python benchmarks/many_envs.py`, on a quiet machine.

1,024 CartPoles should start in at most 12 times the time of 100. All runs here may open only 256 files.
"""

import contextlib
import io
import resource
import statistics
import tempfile
import time

from baselines import logger, run
from baselines._training.saving import Saver
from baselines._training.supervisor import Supervisor
from baselines.bench import ResultsWriter
from baselines.common.cmd_util import common_arg_parser, make_vec_env

FEW, MANY, REPEATS = 100, 1024, 7


def time_making(num_env: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, logger.scoped_configure(folder, []):
        start = time.perf_counter()
        with contextlib.closing(make_vec_env("CartPole-v1", None, num_env, 0)):
            return {"making the envs": time.perf_counter() - start}


def time_run(num_env: int) -> dict[str, float]:
    """Start-up ends when the envs are reset and the first rollout can begin. Imports are not counted."""
    seconds = {}
    begin, write = Supervisor.start, Saver.write_checkpoint

    def timed_begin(self: Supervisor, *arguments: object) -> None:
        begin(self, *arguments)
        seconds["start-up"] = time.perf_counter() - start

    def timed_write(self: Saver) -> None:
        before = time.perf_counter()
        write(self)
        seconds["a checkpoint"] = time.perf_counter() - before

    Supervisor.start, Saver.write_checkpoint = timed_begin, timed_write
    flags = ["--env=CartPole-v1", "--seed=0", f"--num_env={num_env}", f"--num_timesteps={32 * num_env}"]
    with tempfile.TemporaryDirectory() as folder, logger.scoped_configure(folder, ["csv"]):
        start = time.perf_counter()
        run.train(common_arg_parser().parse_args(flags), {"nsteps": 32, "noptepochs": 1})[1].close()
    Supervisor.start, Saver.write_checkpoint = begin, write
    return seconds


def time_rows() -> tuple[float, float]:
    """Seconds for an episode's row in a file that is kept open, and in one that is opened for it."""
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        writers = [ResultsWriter(f"{folder}/{index}", {"t_start": 0.0}) for index in range(MANY)]
        for writer in (writers[0], writers[-1]):
            start = time.perf_counter()
            for _ in range(5000):
                writer.write_row({"r": 20.0, "l": 20, "t": 1.234567})
            seconds.append((time.perf_counter() - start) / 5000)
        for writer in writers:
            writer.close()
    return seconds[0], seconds[1]


def main() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    times: dict[str, dict[int, list[float]]] = {}
    with contextlib.redirect_stdout(io.StringIO()):
        time_run(4)
        for num_env in (FEW, MANY) * REPEATS:
            for name, seconds in (time_making(num_env) | time_run(num_env)).items():
                times.setdefault(name, {FEW: [], MANY: []})[num_env].append(seconds)
    print(f"{'':<18}{FEW:>7} envs{MANY:>7} envs{'ratio':>8}")
    for name, of_size in times.items():
        few, many = (statistics.median(of_size[num_env]) for num_env in (FEW, MANY))
        print(f"{name:<18}{few:>10.3f} s{many:>10.3f} s{many / few:>8.1f}")
    kept_open, opened = time_rows()
    print(f"An episode's row takes {kept_open * 1e6:.0f} µs in an open file, and {opened * 1e6:.0f} µs in any other.")


if __name__ == "__main__":
    main()
