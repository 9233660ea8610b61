"""The share of training time that default checkpointing takes: `python benchmarks/checkpoint_cost.py`.

It has two parts, each far smaller than the noise between two whole runs, so each is timed by itself: writing a
checkpoint, which by default happens every three minutes, and noting each action for a later replay.
"""

import contextlib
import io
import statistics
import tempfile
import time
from typing import Any

import numpy as np

from baselines import RunOptions, run
from baselines._training.checkpointing import SECONDS_BETWEEN_CHECKPOINTS
from baselines._training.saving import Saver
from baselines.common.cmd_util import common_arg_parser
from baselines.common.vec_env import DummyVecEnv

UPDATES = {"CartPole-v1": 40, "HalfCheetah-v5": 10, "PongNoFrameskip-v4": 4}


def time_training(env_id: str, updates: int) -> tuple[float, float, Any]:
    """Seconds for a checkpoint and for an env step of training, and the env."""
    writes, ends = [], []
    write = Saver.write_checkpoint

    def timed_write(self: Saver) -> None:
        start = time.perf_counter()
        write(self)
        writes.append(time.perf_counter() - start)

    def note(status: Any) -> bool:
        ends.append((time.perf_counter() - sum(writes), status.steps))
        return status.update == updates

    Saver.write_checkpoint = timed_write
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        options = RunOptions(log_path=folder, checkpoint_interval=1, callbacks=[note])
        _, env = run.train(common_arg_parser().parse_args([f"--env={env_id}", "--seed=0"]), {"options": options})
    Saver.write_checkpoint = write
    env.close()
    seconds, steps = np.subtract(ends[-1], ends[0])
    return statistics.median(writes), seconds / steps, env


def time_recording(env: Any) -> float:
    """Seconds that noting one action adds, measured on an env that does nothing."""

    class Idle:
        observation_space, action_space = env.action_space, env.action_space
        result = env.action_space.sample(), 0.0, False, False, {}

        def reset(self, seed: int | None = None) -> Any:
            return self.result[0], {}

        def step(self, action: Any) -> Any:
            return self.result

    plain, recording = DummyVecEnv([Idle]), DummyVecEnv([Idle])
    recording._record_episodes()
    actions, fastest = np.array([Idle.result[0]]), [np.inf, np.inf]
    for _ in range(30):
        for index, venv in enumerate((plain, recording)):
            venv.reset()
            start = time.perf_counter()
            for _ in range(1000):
                venv.step(actions)
            fastest[index] = min(fastest[index], (time.perf_counter() - start) / 1000)
    return fastest[1] - fastest[0]


def main() -> None:
    print(f"{'':<20}{'a write':>10}{'writing':>10}{'recording':>11}")
    for env_id, updates in UPDATES.items():
        write, step, env = time_training(env_id, updates)
        shares = write / SECONDS_BETWEEN_CHECKPOINTS, time_recording(env) / step
        print(f"{env_id:<20}{write * 1000:>7.0f} ms{shares[0]:>10.2%}{shares[1]:>11.2%}", flush=True)


if __name__ == "__main__":
    main()
