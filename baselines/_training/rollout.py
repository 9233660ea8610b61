"""Collecting on-policy experience, and estimating advantages from it."""

import math
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from baselines._envs.interface import find_normalizer
from baselines._envs.spaces import stacker
from baselines._errors import UsageError
from baselines._storage.state_file import State
from baselines._training.episodes import Episode
from baselines._training.finite import check_rollout, check_step, non_finite
from baselines.bench.monitor import _episode_in
from baselines.common.math_util import _backward_sums
from baselines.common.vec_env import VecEnv

if TYPE_CHECKING:
    from baselines.common.policies import PolicyWithValue


@dataclass(frozen=True)
class Rollout:
    """Arrays are [time, env, ...]. `inputs` and `samples` are overwritten by the next rollout."""

    inputs: np.ndarray
    samples: np.ndarray
    """What the policy drew, before it was clipped for the env."""
    neglogps: np.ndarray
    rewards: np.ndarray
    starts: np.ndarray
    """Whether the step was the first of its episode."""
    dones: np.ndarray
    values: np.ndarray
    next_values: np.ndarray
    """The value of the state that the step led to: 0 where that was terminal."""
    episodes: list[Episode]


def estimate_advantages(rollout: Rollout, gamma: float, lam: float) -> np.ndarray:
    """Generalised advantage estimation (Schulman et al., 2016). The sum stops at each episode's end."""
    deltas = rollout.rewards + gamma * rollout.next_values.astype(np.float64) - rollout.values
    return _backward_sums(deltas, gamma * lam * ~rollout.dones).astype(np.float32)


def merge_time_and_env(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1, *array.shape[2:])


class RolloutCollector:
    """Steps `env` with `policy`, going on where the last rollout ended."""

    def __init__(
        self, env: VecEnv, policy: "PolicyWithValue", nsteps: int, rng: np.random.Generator, bootstrap_time_limits: bool
    ) -> None:
        self._env, self._policy, self._rng = env, policy, rng
        self._bootstrap_time_limits = bootstrap_time_limits
        self._shape = (nsteps, env.num_envs)
        self._encoder = policy._interface.observations
        self._stack = stacker(env.observation_space)
        self._inputs = np.empty((*self._shape, *self._encoder.shape), self._encoder.dtype)
        sample_dtype = policy.pdtype.sample_dtype().as_numpy_dtype
        self._samples = np.empty((*self._shape, *policy.pdtype.sample_shape()), sample_dtype)
        self._current = np.empty_like(self._inputs[0])
        self._was_done = np.ones(env.num_envs, bool)
        self._steps = 0
        # Otherwise a check after the rollout does. But a normaliser spreads one env's NaN over all of them, and a
        # continuous policy would hand it on to the simulator.
        self._checks_each_step = find_normalizer(env) is not None or (sample_dtype == self._encoder.dtype == np.float32)

    def begin(self, obs: Any) -> None:
        """Go on from the observations that a reset gave."""
        check_step(self._env, obs, np.zeros(self._env.num_envs), self._steps)
        self._current = self._encoder.encode(obs)
        self._was_done[:] = True

    def get_state(self) -> State:
        return {"current": self._current, "was_done": self._was_done, "steps": self._steps}

    def set_state(self, state: State) -> None:
        self._current, self._was_done, self._steps = state["current"], state["was_done"].copy(), state["steps"]

    def collect(self) -> Rollout:
        policy, inputs, samples = self._policy, self._inputs, self._samples
        rewards, dones = np.empty(self._shape, np.float32), np.empty(self._shape, bool)
        episodes: list[Episode] = []
        cut_short: dict[tuple[int, int], np.ndarray] = {}

        noise = policy.pdtype._draw_noise(self._rng, self._shape)
        forward, mode = policy._snapshot(), policy.pdtype._mode
        step, encode, to_env = self._env.step, self._encoder.encode, policy._interface.actions.to_env
        current, checks_each_step = self._current, self._checks_each_step
        for t in range(len(inputs)):
            inputs[t] = current
            samples[t] = sample = mode(forward(current) + noise[t])
            obs, reward, done, infos = step(to_env(sample))
            current, rewards[t], dones[t] = encode(obs), reward, done
            # A sum of squares is the quickest way to notice a NaN or an infinity.
            if checks_each_step and not math.isfinite(np.vdot(reward, reward) + np.vdot(current, current)):
                check_step(self._env, obs, reward, self._steps + t + 1)
            if any(done.tolist() if type(done) is np.ndarray else done):
                for index in np.flatnonzero(done).tolist():
                    self._note_end(t, index, infos[index], episodes, cut_short)
        check_rollout(inputs, current, rewards, self._steps)
        self._current = current
        self._steps += len(inputs)

        values, neglogps = policy._evaluate(merge_time_and_env(inputs), merge_time_and_env(samples))
        values, neglogps = values.reshape(self._shape), neglogps.reshape(self._shape)
        beyond = policy._values(np.concatenate([current, *cut_short.values()]))
        next_values = np.where(dones, 0, np.concatenate([values[1:], beyond[None, : len(current)]]))
        for place, value in zip(cut_short, beyond[len(current) :], strict=True):
            next_values[place] = value
        starts = np.concatenate([self._was_done[None], dones[:-1]])
        self._was_done = dones[-1].copy()
        return Rollout(inputs, samples, neglogps, rewards, starts, dones, values, next_values, episodes)

    def _note_end(
        self, t: int, index: int, info: dict[str, Any], episodes: list[Episode], cut_short: dict[Any, np.ndarray]
    ) -> None:
        # An Atari game can also end during the steps that its reset takes.
        for episode in map(_episode_in, (info, self._env.reset_infos[index])):
            if episode is not None:
                episodes.append(Episode(t, float(episode["r"]), int(episode["l"]), time.time()))
        if self._bootstrap_time_limits and info.get("TimeLimit.truncated"):
            cut_short[t, index] = last = self._encode_last(info)
            for value in last[~np.isfinite(last)][:1]:
                raise non_finite("last observation", value, index, self._steps + t + 1)

    def _encode_last(self, info: dict[str, Any]) -> np.ndarray:
        try:
            return self._encoder.encode(self._stack([info["terminal_observation"]])).reshape(1, *self._encoder.shape)
        except (LookupError, ValueError) as error:
            raise UsageError(
                "An episode was cut short, but its info has no terminal_observation that fits the observation "
                "space. Let your vector env or its wrappers provide it, or set bootstrap_time_limits to False."
            ) from error
