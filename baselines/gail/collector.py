"""Rollouts whose rewards come from the discriminator."""

import dataclasses
import math
from collections import deque
from typing import Any

import numpy as np

from baselines import kit

from .adversary import Adversary

EPISODE_WINDOW = 40


class ImitationCollector(kit.RolloutCollector):
    """`learned` has the latest episodes' sums of those rewards, over all ranks. The run's `episodes` have the env's."""

    def __init__(self, *arguments: Any, adversary: Adversary, communicator: kit.Communicator, **options: Any) -> None:
        super().__init__(*arguments, with_likelihoods=False, **options)
        self.adversary, self.communicator = adversary, communicator
        self.learned: deque[float] = deque(maxlen=EPISODE_WINDOW)
        self.sums = np.zeros(self.env.num_envs)

    @property
    def mean_learned_return(self) -> float:
        return sum(self.learned) / len(self.learned) if self.learned else math.nan

    def collect(self, noise_hold: float = 0.0) -> kit.Rollout:
        """All ranks call this together."""
        rollout = super().collect(noise_hold)
        rewards = self.adversary.rewards(kit.merge_time_and_env(rollout.obs), kit.merge_time_and_env(rollout.samples))
        rollout = dataclasses.replace(rollout, rewards=rewards.reshape(rollout.dones.shape))
        finished: list[tuple[int, float]] = []
        for env in range(len(self.sums)):
            ends = np.flatnonzero(rollout.dones[:, env]).tolist()
            totals = rollout.rewards[:, env].cumsum(dtype=np.float64)
            totals += 0 if rollout.starts[0, env] else self.sums[env]
            *returns, self.sums[env] = np.diff([0, *totals[ends], totals[-1]]).tolist()
            finished += zip(ends, returns, strict=True)
        everyone = [episode for of_rank in self.communicator.gather(finished) for episode in of_rank]
        self.learned.extend(total for _, total in sorted(everyone, key=lambda episode: episode[0]))
        return rollout

    def get_state(self) -> kit.State:
        return {**super().get_state(), "learned": {"returns": list(self.learned)}, "sums": self.sums}

    def set_state(self, state: kit.State) -> None:
        super().set_state(state)
        self.learned.extend(state["learned"]["returns"])
        self.sums = np.array(state["sums"])
