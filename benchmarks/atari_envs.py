"""Atari steps a second, with random actions and no learner: python benchmarks/atari_envs.py [--game Breakout]"""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import ale_py
import gymnasium
import numpy as np

from baselines.bench import Monitor
from baselines.common.atari_wrappers import make_atari, wrap_deepmind
from baselines.common.cmd_util import make_env
from baselines.common.vec_env import DummyVecEnv

ENVS = 8
PLAIN = "public wrappers, 1 process"


def contenders(game: str, cores: int) -> dict[str, Any]:
    env_id = f"{game}NoFrameskip-v4"

    def plain() -> gymnasium.Env:
        return wrap_deepmind(Monitor(make_atari(env_id), None, allow_early_resets=True))

    def fast() -> gymnasium.Env:
        return make_env(env_id, "atari")

    def native(threads: int) -> Any:
        rom = gymnasium.spec(env_id).kwargs["game"]
        return ale_py.AtariVectorEnv(rom, ENVS, num_threads=threads, stack_num=1, episodic_life=True)

    envs = {PLAIN: DummyVecEnv([plain] * ENVS), "make_env, 1 process": DummyVecEnv([fast] * ENVS)}
    envs["AtariVectorEnv, 1 thread"] = native(1)
    if cores > 1:
        from baselines.common.vec_env import SubprocVecEnv

        envs[f"make_env, {cores} processes"] = SubprocVecEnv([fast] * ENVS, in_series=ENVS // cores)
        envs[f"AtariVectorEnv, {cores} threads"] = native(cores)
    return envs


def rate(step: Callable[[np.ndarray], Any], actions: np.ndarray, clock: Callable[[], float]) -> float:
    start = clock()
    for batch in actions:
        step(batch)
    return actions.size / (clock() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="Pong")
    parser.add_argument("--cores", type=int, default=2, choices=(1, 2, 4, 8))
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--steps", type=int, default=100, help="vector steps a round")
    parser.add_argument("--cpu_time", action="store_true", help="for a busy machine: count CPU time, on one core")
    args = parser.parse_args()

    envs = contenders(args.game, 1 if args.cpu_time else args.cores)
    clock = time.process_time if args.cpu_time else time.perf_counter
    for env in envs.values():
        env.reset(seed=0)
    generator = np.random.default_rng(0)
    rates: dict[str, list[float]] = {name: [] for name in envs}
    for _ in range(args.rounds):  # in turns, so that a change in the machine's load touches all alike
        actions = generator.integers(envs[PLAIN].action_space.n, size=(args.steps, ENVS))
        for name, env in envs.items():
            rates[name].append(rate(env.step, actions, clock))
    for name, env in envs.items():
        ratio = statistics.median(np.divide(rates[name], rates[PLAIN]))
        print(f"{name:30} {statistics.median(rates[name]):7,.0f} steps/s  {ratio:.2f}x")
        env.close()


if __name__ == "__main__":
    main()
