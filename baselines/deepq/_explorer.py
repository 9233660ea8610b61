"""Acting in the training env, and what `learn`'s callback sees of it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines._storage.state_file import State
from baselines._training.run import Run
from baselines._training.stepper import Ending
from baselines.deepq._collector import QCollector
from baselines.deepq._parameter_noise import ParameterNoise
from baselines.deepq._q_model import QModel


class Explorer(QCollector):
    """`episode_rewards` has this rank's finished episodes, and last the rewards so far of its first env's."""

    def __init__(
        self, run: Run, model: QModel, buffer_size: int, alpha: float | None, spread: float | None, param_noise: bool
    ) -> None:
        super().__init__(run, model, buffer_size, alpha, spread)
        self._noise = ParameterNoise(model._online, run.env.num_envs, run.rng) if param_noise else None
        self.episode_rewards = [0.0]

    def explore(self, epsilon: float) -> None:
        if self._noise is None:
            super().explore(epsilon)
        else:
            self._noise.redraw(np.flatnonzero(self.starts).tolist())
            self._take_by(self._noise.scores(self.inputs, self.allowed, epsilon), 0)

    def begin(self, obs: Any) -> None:
        super().begin(obs)
        self.episode_rewards[-1] = 0.0

    def step(self, actions: Any) -> tuple[np.ndarray, Sequence[Ending]]:
        known = len(self._episodes)
        rewards, endings = super().step(actions)
        paid = float((self.raw.rewards if self.raw else rewards)[0])
        self.episode_rewards[-1] = 0.0 if self.starts[0] else self.episode_rewards[-1] + paid
        if endings:
            self.episode_rewards[-1:-1] = [episode.total_reward for episode in self._episodes[known:]]
        return rewards, endings

    def get_state(self) -> State:
        own = {"episode_rewards": np.array(self.episode_rewards), "noise": self._noise and self._noise.get_state()}
        return super().get_state() | own

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self.episode_rewards = state["episode_rewards"].tolist()
        if self._noise is not None:
            self._noise.set_state(state["noise"])
