"""Filling a replay of sequences by acting on a recurrent Q-network."""

from typing import Any

import numpy as np

from baselines._envs.acting import cleared
from baselines._envs.exploration import epsilon_greedy, rate_powers
from baselines._errors import UsageError
from baselines._replay.sequences import SequenceReplay, SequenceShape
from baselines._replay.table import Column
from baselines._storage.state_file import State
from baselines._training.off_policy import ReplayCollector
from baselines._training.run import Run
from baselines.r2d2._model import Model

_USUAL_SPREAD = 2


class SequenceCollector(ReplayCollector):
    """`spread` is that of `rate_powers`. With None it is the usual one, unless there is only one env."""

    def __init__(
        self, run: Run, model: Model, buffer_size: int, shape: SequenceShape, alpha: float, spread: float | None
    ) -> None:
        interface, envs, self._width = model._interface, run.env.num_envs, model._online.memory_width
        counts = run.communicator.gather(envs)
        if run.has_steps and buffer_size < (least := shape.least_stored * max(counts)):
            raise UsageError(
                f"A replay of {buffer_size:,} steps can't hold a whole sequence of each of {max(counts)} env(s). "
                f"Set buffer_size to at least {least:,}, or lower burn_in and sequence_length."
            )
        other_bytes = SequenceReplay.bytes_per_step(shape, self._width)
        super().__init__(run, interface, buffer_size, Column((), np.int32), interface.actions.to_env, None, other_bytes)
        self.sequences = SequenceReplay(self.replay, shape, self._width, alpha)
        self.steps_before_first_sequence = (shape.reach - 1) * sum(counts)
        if spread is None:
            spread = _USUAL_SPREAD if sum(counts) > 1 else 0
        self._model, self._rng, self._powers = model, run.rng, rate_powers(spread, envs, run.communicator)
        self._state = np.zeros((envs, model._state_width), np.float32)

    def begin(self, obs: Any) -> None:
        super().begin(obs)
        self._state = np.zeros((len(self.starts), self._model._state_width), np.float32)

    def explore(self, epsilon: float) -> None:
        """Take one step in each env, and store it. `epsilon` is the rate of the first env of rank 0."""
        scores, memory = self._model._quick_step(self.inputs, self._state)
        if self.allowed is not None:
            scores = np.where(self.allowed, scores, -np.inf)
        actions = epsilon_greedy(scores, epsilon**self._powers, self._rng)
        state = self._model._remember(memory, actions)
        self._state = cleared(state, self.starts) if self.take(actions) else state

    def _store(self, step: dict[str, Any]) -> None:
        if real := self.in_line(step | {"memory": self._state[:, : self._width]}):
            self.sequences.note_memories(real.pop("memory"))
            self.replay.add(**real)

    def get_state(self) -> State:
        return super().get_state() | {"state": self._state}

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self._state = state["state"]
