"""Filling a replay by acting on Q-values."""

import numpy as np

from baselines._envs.exploration import epsilon_greedy, rate_powers
from baselines._replay.table import Column
from baselines._training.off_policy import ReplayCollector
from baselines._training.run import Run
from baselines.deepq._q_model import QModel


class QCollector(ReplayCollector):
    """With `alpha`, the replay is prioritised. `spread` is that of `rate_powers`."""

    def __init__(self, run: Run, model: QModel, buffer_size: int, alpha: float | None, spread: float | None) -> None:
        interface = model._interface
        super().__init__(run, interface, buffer_size, Column((), np.int32), interface.actions.to_env, alpha)
        self._scores, self._rng = model._with_noise(model._outputs, run.rng), run.rng
        self._powers = rate_powers(spread or 0, run.env.num_envs, run.communicator)

    def explore(self, epsilon: float) -> None:
        """Take one step in each env, and store it. `epsilon` is the rate of the first env of rank 0."""
        self._take_by(self._scores(self.inputs), epsilon**self._powers)

    def draw(self, shape: tuple[int, int], beta: float) -> tuple[np.ndarray, np.ndarray | None]:
        """Slots of the replay, and if it is prioritised their importance weights."""
        if self.replay.priorities is None:
            return self.replay.uniform_slots(self._rng, shape), None
        return self.replay.priorities.draw(self._rng.random(shape), beta)

    def next_allowed(self, slots: np.ndarray, n_step: int) -> np.ndarray | None:
        """The masks of the states from which these transitions' targets bootstrap."""
        if self.allowed is None:
            return None
        return self.replay.table["next_allowed"][self.replay.window_ends(slots, n_step)[0]]

    def _take_by(self, scores: np.ndarray, epsilon: float | np.ndarray) -> None:
        if self.allowed is not None:
            scores = np.where(self.allowed, scores, -np.inf)
        self.take(epsilon_greedy(scores, epsilon, self._rng))
