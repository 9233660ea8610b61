"""Envs whose timing and faults a test controls. `tests.actors.envs:SlowPole-v0` names one on the command line."""

import os
import random
import signal
import sys
import time
from pathlib import Path

import gymnasium
from gymnasium.envs.classic_control import CartPoleEnv

from baselines._mpi.launcher import launcher_rank

DICE = random.SystemRandom()


def dawdle(*_):
    """Sleeps at random if the variable DAWDLE is set. No seed has a say in that."""
    if os.environ.get("DAWDLE") and DICE.random() < 0.1:
        time.sleep(DICE.random() * 0.02)


class Moody(gymnasium.Wrapper):
    """The variable FAULT is "rank,steps,kind": after so many steps on that rank, it raises or sends itself a signal."""

    bonus = 0

    def step(self, action):
        dawdle()
        rank, steps, kind = os.environ.get("FAULT", ",,").split(",")
        if rank == str(launcher_rank()):
            os.environ["FAULT"] = f"{rank},{int(steps) - 1},{kind}"  # a checkpoint mustn't bring the count back
            if steps == "1" and kind == "raise":
                raise RuntimeError("The simulator broke.")
            if steps == "1":
                os.kill(os.getpid(), getattr(signal, kind))
        obs, reward, terminated, truncated, info = super().step(action)
        return obs, reward + self.bonus, terminated, truncated, info | {"rank": launcher_rank()}

    def close(self):
        Path(f"modules-{launcher_rank()}").write_text(" ".join(sys.modules))


class SlowPole(CartPoleEnv):
    def __init__(self, seconds=0.005, **options):
        super().__init__(**options)
        self.seconds = seconds

    def step(self, action):
        time.sleep(self.seconds)
        return super().step(action)


gymnasium.register("SlowPole-v0", SlowPole, max_episode_steps=500)
gymnasium.register("MoodyPole-v0", lambda: Moody(CartPoleEnv()), max_episode_steps=15)
gymnasium.register("MoodyPendulum-v0", lambda: Moody(gymnasium.make("Pendulum-v1").unwrapped), max_episode_steps=15)
