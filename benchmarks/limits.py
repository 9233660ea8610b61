"""The least time that a run could take: that of its env, and of its matrix products at the rate of all cores."""

import functools
import itertools
import math
import time
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from baselines.common.cmd_util import make_env

_ENV_SECONDS = 3
_NATURE_CNN = (20 * 20 * 32 * 8 * 8 * 4, 9 * 9 * 64 * 4 * 4 * 32, 7 * 7 * 64 * 3 * 3 * 64, 7 * 7 * 64 * 512)


@dataclass(frozen=True)
class Passes:
    """Multiply-adds for one row, from those of each layer."""

    layers: tuple[int, ...]

    @property
    def forward(self) -> int:
        return sum(self.layers)

    @property
    def training(self) -> int:
        """Forward, and the gradients of the weights and of each input but the first."""
        return 3 * self.forward - self.layers[0]


def dense(*widths: int) -> Passes:
    return Passes(tuple(map(math.prod, itertools.pairwise(widths))))


def flops_per_step(metadata: dict[str, Any]) -> float | None:
    """For a run's metadata.json, once it has begun to learn. None for an algorithm that isn't worked out here."""
    alg, settings, network = metadata["algorithm"], metadata["arguments"], metadata["network"]["policy"]
    if network["name"] == "cnn":
        shared = Passes(_NATURE_CNN)
        return 2 * (shared.forward + settings["noptepochs"] * shared.training)
    with gymnasium.make(metadata["env"]["env_id"]) as env:
        inputs, actions = map(gymnasium.spaces.flatdim, (env.observation_space, env.action_space))
    hidden = [network["options"]["num_hidden"]] * network["options"]["num_layers"]
    if alg in ("ppo2", "a2c"):
        both = dense(inputs, *hidden, actions), dense(inputs, *hidden, 1)
        return 2 * sum(each.forward + settings.get("noptepochs", 1) * each.training for each in both)
    if alg == "deepq":
        layers = dense(inputs, *hidden, *settings["hiddens"], actions).layers
        actor = Passes(layers + (dense(hidden[-1], *settings["hiddens"], 1).layers if settings["dueling"] else ()))
        row = 2 * actor.forward + actor.training
    elif alg in ("sac", "td3", "ddpg"):
        actor, critic = dense(inputs, *hidden, actions * (1 + (alg == "sac"))), dense(inputs + actions, *hidden, 1)
        of_actor = actor.training + (1 + (alg == "sac")) * 2 * critic.forward
        row = actor.forward + (1 + (alg != "ddpg")) * (critic.forward + critic.training)
        row += of_actor / settings.get("policy_delay", 1)
    else:
        return None
    pace = ("nb_train_steps", "nb_rollout_steps") if alg == "ddpg" else ("gradient_steps", "train_freq")
    return 2 * (actor.forward + row * settings["batch_size"] * settings[pace[0]] / settings[pace[1]])


@functools.cache
def flops_per_second() -> float:
    """The best of some large float32 products in NumPy."""
    matrix, seconds = np.ones((1536, 1536), np.float32), []
    for _ in range(20):
        start = time.perf_counter()
        matrix @ matrix
        seconds.append(time.perf_counter() - start)
    return 2 * len(matrix) ** 3 / min(seconds)


def env_steps_per_second(env_id: str) -> float:
    """Of one env alone, under random actions."""
    # An Atari step only means the same work once the frames are skipped and resized.
    with make_env(env_id, None) if "NoFrameskip" in env_id else gymnasium.make(env_id) as env:
        env.reset(seed=0)
        env.action_space.seed(0)
        actions = [env.action_space.sample() for _ in range(1000)]
        start, steps = time.perf_counter(), 0
        while time.perf_counter() < start + _ENV_SECONDS:
            for action in actions:
                _, _, terminated, truncated, _ = env.step(action)
                if terminated or truncated:
                    env.reset()
            steps += len(actions)
        return steps / (time.perf_counter() - start)


def least_seconds(flops: float, env_speed: float) -> float:
    """For one step. The env and the products take turns, since each waits for what the other gives."""
    return 1 / env_speed + flops / flops_per_second()
