"""Collecting rollouts, and counting episodes as the learner sees them."""

from statistics import fmean
from typing import Any

from baselines._storage.state_file import State
from baselines._training.rollout import Rollout, RolloutCollector
from baselines._training.run import Run
from baselines.a2c.utils import EpisodeStats
from baselines.common.policies import PolicyWithValue


class Collector(RolloutCollector):
    """Unlike a monitor's, its episodes have clipped or scaled rewards, and in Atari games they last one life."""

    def __init__(self, run: Run, policy: PolicyWithValue, nsteps: int) -> None:
        super().__init__(run.env, policy, nsteps, run.rng, run.bootstrap_time_limits)
        self._team, self._seen = run.team, EpisodeStats(nsteps, run.env.num_envs)
        self.begin = self._begin

    def collect(self) -> Rollout:
        rollout = super().collect()
        self._seen.feed(rollout.rewards.T, rollout.dones.T)
        return rollout

    def episode_means(self) -> dict[str, float]:
        """Over the latest episodes of all ranks, which call this together. 0 until one has ended."""
        lengths, rewards = zip(*self._team.gather((self._seen.lenbuffer, self._seen.rewbuffer)), strict=True)
        return {
            name: fmean([value for of_rank in values for value in of_rank] or [0])
            for name, values in (("mean_episode_length", lengths), ("mean_episode_reward", rewards))
        }

    def get_state(self) -> State:
        return {**super().get_state(), "episodes": self._seen._get_state()}

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self._seen._set_state(state["episodes"])

    def _begin(self, obs: Any) -> None:
        self._stepper.begin(obs)
        self._seen._start_episodes()
