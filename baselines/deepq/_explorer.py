"""Acting in the training env, and what `learn`'s callback sees of it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines._envs.exploration import epsilon_greedy
from baselines._replay.table import Column
from baselines._storage.state_file import State
from baselines._training.off_policy import ReplayCollector
from baselines._training.run import Run
from baselines._training.stepper import Ending
from baselines.deepq._model import ActWrapper
from baselines.deepq._parameter_noise import ParameterNoise


class Explorer(ReplayCollector):
    """`episode_rewards` has this rank's finished episodes, and last the rewards so far of its first env's."""

    def __init__(self, run: Run, model: ActWrapper, buffer_size: int, alpha: float | None, param_noise: bool) -> None:
        interface = model._interface
        super().__init__(run, interface, buffer_size, Column((), np.int32), interface.actions.to_env, alpha)
        self._scores, self._rng = model._outputs, run.rng
        self._noise = ParameterNoise(model._online, run.env.num_envs, run.rng) if param_noise else None
        self.episode_rewards = [0.0]

    def explore(self, epsilon: float) -> None:
        """Take one step in each env, and store it."""
        if self._noise is None:
            scores = self._scores(self.inputs)
        else:
            self._noise.redraw(np.flatnonzero(self.starts).tolist())
            scores, epsilon = self._noise.scores(self.inputs, self.allowed, epsilon), 0
        if self.allowed is not None:
            scores = np.where(self.allowed, scores, -np.inf)
        self.take(epsilon_greedy(scores, epsilon, self._rng))

    def next_allowed(self, slots: np.ndarray, n_step: int) -> np.ndarray | None:
        """The masks of the states from which these transitions' targets bootstrap."""
        if self.allowed is None:
            return None
        return self.replay.table["next_allowed"][self.replay.window_ends(slots, n_step)[0]]

    def begin(self, obs: Any) -> None:
        super().begin(obs)
        self.episode_rewards[-1] = 0.0

    def step(self, actions: Any) -> tuple[np.ndarray, Sequence[Ending]]:
        known = len(self._episodes)
        rewards, endings = super().step(actions)
        self.episode_rewards[-1] = 0.0 if self.starts[0] else self.episode_rewards[-1] + float(rewards[0])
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
