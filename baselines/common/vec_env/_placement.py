"""Whether worker processes would step a batch of envs faster than this process does."""

import contextlib
import math
import random
import statistics
import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from baselines._envs.coding import ActionCoder
from baselines._envs.exploration import uniform_among
from baselines._envs.game_envs import GameEnv
from baselines._envs.global_random import keeping_global_random_state
from baselines._envs.ids import family_of, needs_own_process
from baselines._errors import UsageError
from baselines._mpi.launcher import usable_cores
from baselines.common.vec_env._attributes import call

_CHEAP_FAMILIES = ("classic_control", "toy_text")
_COSTLY_FAMILIES = ("atari",)

# A step through workers costs this much more: waking them, and pickling. The second is for each env's info.
_SECONDS_PER_ROUND = 400e-6
_SECONDS_PER_ENV = 25e-6
_TRIAL_STEPS = 30
_TRIAL_SECONDS = 0.2


def envs_per_worker(env_id: str, num_env: int, make_spare: Callable[[], gymnasium.Env] | None) -> int:
    """How many envs each worker should hold. `num_env` means no workers."""
    if needs_own_process(env_id):
        return 1
    family, cores = family_of(env_id), usable_cores()
    pays = family in _COSTLY_FAMILIES
    if not pays and family not in _CHEAP_FAMILIES and cores > 1 and make_spare is not None:
        seconds = _time_step(make_spare)
        pays = seconds is not None and _workers_pay(seconds, num_env, cores)
    return math.ceil(num_env / cores) if pays else num_env


def _workers_pay(step_seconds: float, num_env: int, cores: int) -> bool:
    saved = step_seconds * (num_env - math.ceil(num_env / cores))
    return saved > _SECONDS_PER_ROUND + _SECONDS_PER_ENV * num_env


def _time_step(make: Callable[[], gymnasium.Env]) -> float | None:
    """The usual time of one step, from a short trial of a spare env.

    None if the env draws from the global generators: in a worker it would get other numbers than here.
    """
    with keeping_global_random_state():
        untouched = _next_global_numbers()
    with keeping_global_random_state():
        with contextlib.closing(make()) as env:
            times = _trial(env)
        return statistics.median(times) if _next_global_numbers() == untouched else None


def _trial(env: gymnasium.Env) -> list[float]:
    times: list[float] = []
    done = True
    while len(times) < _TRIAL_STEPS and sum(times) < _TRIAL_SECONDS:
        if done:
            info = env.reset()[1]
        action, start = _allowed_action(env, info), time.perf_counter()
        _, _, terminated, truncated, info = env.step(action)
        times.append(time.perf_counter() - start)
        done = terminated or truncated
    return times


def _allowed_action(env: gymnasium.Env, info: dict[str, Any]) -> Any:
    """An env with masks may raise at any other."""
    if isinstance(env.unwrapped, GameEnv):
        return env.unwrapped.allowed_actions()
    if isinstance(space := env.action_space, gymnasium.spaces.Discrete | gymnasium.spaces.MultiDiscrete):
        with contextlib.suppress(UsageError, TypeError):  # it has no masks, or none that training could use
            mask = info["action_mask"] if "action_mask" in info else call("action_masks", (), {}, env)
            coder = ActionCoder(space)
            return coder.to_env(uniform_among(space, coder.allowed(mask, 1)[0], space.np_random))[0]
    return space.sample()


def _next_global_numbers() -> tuple[float, float]:
    return random.random(), np.random.random()
