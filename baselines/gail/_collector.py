"""Rollouts whose rewards come from the discriminator."""

import dataclasses

import numpy as np

from baselines._storage.state_file import State
from baselines._training.episodes import Episode, EpisodeStatistics
from baselines._training.rollout import Rollout, RolloutCollector, merge_time_and_env
from baselines._training.run import Run
from baselines.gail._model import Model

EPISODE_WINDOW = 40


class ImitationCollector(RolloutCollector):
    """`learned` has the episodes' sums of those rewards. A rollout's `episodes` still have the env's own."""

    def __init__(self, run: Run, model: Model, nsteps: int) -> None:
        super().__init__(run.env, model._policy, nsteps, run.rng, run.bootstrap_time_limits, with_likelihoods=False)
        self._rewards_for = model._adversary.rewards
        self.learned = EpisodeStatistics(run.communicator, EPISODE_WINDOW)
        self._sums = np.zeros(run.env.num_envs)

    def collect(self) -> Rollout:
        """All ranks call this together."""
        rollout = super().collect()
        rewards = self._rewards_for(merge_time_and_env(rollout.inputs), merge_time_and_env(rollout.samples))
        rollout = dataclasses.replace(rollout, rewards=rewards.reshape(rollout.dones.shape))
        finished = []
        for env in range(len(self._sums)):
            ends = np.flatnonzero(rollout.dones[:, env]).tolist()
            totals = rollout.rewards[:, env].cumsum(dtype=np.float64)
            totals += 0 if rollout.starts[0, env] else self._sums[env]
            *returns, self._sums[env] = np.diff([0, *totals[ends], totals[-1]])
            finished += [Episode(end, float(total), 0, 0.0) for end, total in zip(ends, returns, strict=True)]
        self.learned.add(finished)
        return rollout

    def get_state(self) -> State:
        return {**super().get_state(), "learned": self.learned.get_state(), "sums": self._sums}

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self.learned.set_state(state["learned"])
        self._sums = np.array(state["sums"])
