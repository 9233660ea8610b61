"""Collecting rollouts, and counting episodes as the learner sees them."""

import dataclasses
from statistics import fmean
from typing import Any

import numpy as np

from baselines._storage.state_file import State
from baselines._training.raw_steps import RawSteps
from baselines._training.rollout import Rollout, RolloutCollector
from baselines._training.run import Run
from baselines._training.stepper import Ending
from baselines.a2c.utils import EpisodeStats
from baselines.common.policies import PolicyWithValue


class Collector(RolloutCollector):
    """Unlike a monitor's, its episodes have clipped or scaled rewards, and in Atari games they last one life."""

    def __init__(self, run: Run, policy: PolicyWithValue, nsteps: int) -> None:
        self.raw = RawSteps.of(run.env, policy._interface)
        super().__init__(run.env, policy, nsteps, run.rng, run.bootstrap_time_limits, raw=self.raw)
        self._raw_inputs, self._raw_next_inputs = np.empty_like(self._inputs), np.empty_like(self._inputs[0])
        self._raw_rewards = np.empty(self._shape, np.float32)
        self._raw_last_inputs: dict[tuple[int, int], np.ndarray] = {}
        self._communicator, self._seen = run.communicator, EpisodeStats(nsteps, run.env.num_envs)
        self.begin = self._begin

    def collect(self) -> Rollout:
        self._raw_last_inputs = {}
        rollout = super().collect()
        self._seen.feed(rollout.rewards.T, rollout.dones.T)
        return rollout

    def as_raw(self, rollout: Rollout) -> Rollout:
        """The latest rollout before it was normalised."""
        raw = {"inputs": self._raw_inputs, "rewards": self._raw_rewards, "next_inputs": self._raw_next_inputs}
        return dataclasses.replace(rollout, cut_short=self._raw_last_inputs, **raw)

    def episode_means(self) -> dict[str, float]:
        """Over the latest episodes of all ranks, which call this together. 0 until one has ended."""
        lengths, rewards = zip(*self._communicator.gather((self._seen.lenbuffer, self._seen.rewbuffer)), strict=True)
        return {
            name: fmean([value for of_rank in values for value in of_rank] or [0])
            for name, values in (("mean_episode_length", lengths), ("mean_episode_reward", rewards))
        }

    def get_state(self) -> State:
        return {**super().get_state(), "episodes": self._seen._get_state()}

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self._seen._set_state(state["episodes"])

    def _note_raw_step(self, raw: RawSteps, times: Any, envs: Any) -> None:
        self._raw_inputs[times, envs], self._raw_rewards[times, envs] = raw.inputs[envs], raw.rewards[envs]
        self._raw_next_inputs[envs] = raw.next_inputs[envs]

    def _note_ending(self, t: int, ending: Ending) -> None:
        if self.raw is not None and ending.is_cut_short:
            self._raw_last_inputs[t, ending.env_index] = self._stepper.last_input(ending, raw=self.raw)

    def _begin(self, obs: Any) -> None:
        self._stepper.begin(obs)
        self._seen._start_episodes()
