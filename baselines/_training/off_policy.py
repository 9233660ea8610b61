"""Filling a replay from the env, and deciding when to learn from it."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from baselines._envs.masks import last_mask
from baselines._envs.spec import EnvSpec
from baselines._replay.room import check_room
from baselines._replay.store import InputLayout, ReplayStore
from baselines._replay.table import Column
from baselines._training.raw_steps import RawSteps
from baselines._training.run import Run
from baselines._training.sizes import STACK_BYTES
from baselines._training.stepper import Ending, Stepper


def make_replay(
    run: Run,
    interface: EnvSpec,
    buffer_size: int,
    actions: Column,
    extras: dict[str, Column] | None = None,
    alpha: float | None = None,
    steps_per_unit: int = 1,
    other_bytes: int = 0,
    raw: RawSteps | None = None,
) -> ReplayStore:
    """This rank's store for `buffer_size * steps_per_unit` steps, unless that wouldn't fit in memory.

    `other_bytes` are what the caller keeps elsewhere for each step. With `raw`, the store takes its steps.
    """
    encoder = interface.observations
    inputs = InputLayout(encoder.shape, encoder.dtype, encoder.images)
    capacity = buffer_size * steps_per_unit if run.has_steps else 1
    check_room(capacity, ReplayStore.bytes_per_step(inputs, actions, extras) + other_bytes, steps_per_unit)
    return ReplayStore(capacity, run.env.num_envs, inputs, actions, extras, alpha, raw.scales if raw else None)


class ReplayCollector(Stepper):
    """Stores each step in `replay`. With action masks, that has the column next_allowed too.

    `to_env` turns the actions that are stored into those that the env takes.
    """

    def __init__(
        self,
        run: Run,
        interface: EnvSpec,
        buffer_size: int,
        actions: Column,
        to_env: Callable[[np.ndarray], np.ndarray],
        alpha: float | None = None,
        other_bytes: int = 0,
    ) -> None:
        raw = RawSteps.of(run.env, interface)
        super().__init__(run.env, interface, run.bootstrap_time_limits, checks_each_step=True, raw=raw)
        masks = {"next_allowed": Column((int(run.env.action_space.n),), bool)} if interface.masks_actions else None
        self.replay = make_replay(run, interface, buffer_size, actions, masks, alpha, other_bytes=other_bytes, raw=raw)
        self._to_env = to_env

    def begin(self, obs: Any) -> None:
        super().begin(obs)
        self.replay.end_episodes()

    def take(self, actions: np.ndarray, reward_scale: float = 1) -> Sequence[Ending]:
        """Take one step in each env. Call it once for each of `turns`."""
        inputs = self.inputs.copy()  # an env may write its next observations into the same array
        rewards, endings = self.step(self._to_env(actions))
        next_inputs, is_terminal, next_allowed = self.inputs, self.starts, self.allowed
        if raw := self.raw:
            inputs, rewards, next_inputs = raw.inputs, raw.rewards, raw.next_inputs
        if endings:
            next_inputs, is_terminal = next_inputs.copy(), np.array(is_terminal, bool)
            next_allowed = None if next_allowed is None else next_allowed.copy()
        for ending in endings:
            if ending.is_cut_short or "terminal_observation" in ending.info:
                next_inputs[ending.env_index] = self.last_input(ending, ending.is_cut_short, raw)
            is_terminal[ending.env_index] = not ending.is_cut_short
            if next_allowed is not None:
                next_allowed[ending.env_index] = last_mask(self._interface, self._env, ending.env_index, ending.info)
        step = {
            "inputs": inputs,
            "actions": actions,
            "rewards": rewards if reward_scale == 1 else rewards * reward_scale,
            "next_inputs": next_inputs,
            "is_terminal": is_terminal,
            "is_last": self.starts,
            "next_allowed": next_allowed,
        }
        self._store(step)
        return endings

    def _store(self, step: dict[str, Any]) -> None:
        if real := self.in_line(step):
            self.replay.add(**real)


class Pace:
    """`gradient_steps` for every `train_freq` env steps, counted over all envs and ranks.

    An update of the run is `vector_steps` steps of each env, and the gradient steps that are then due.
    """

    def __init__(
        self, run: Run, replay: ReplayStore, train_freq: int, gradient_steps: int, learning_starts: int
    ) -> None:
        self._run, self._replay = run, replay
        self._train_freq, self._gradient_steps, self._learning_starts = train_freq, gradient_steps, learning_starts
        self.all_envs = sum(run.communicator.gather(replay.num_envs))
        self.vector_steps = math.ceil(train_freq / self.all_envs)
        self.steps_on_this_rank = self.vector_steps * replay.num_envs
        self.figures: dict[str, float] = {}
        if 0 < (run.asked_steps or 0) <= learning_starts and run.communicator.is_root:
            message = f"The run ends at step {run.asked_steps:,}, before it learns anything. Lower learning_starts."
            warnings.warn(message, stacklevel=4)

    @property
    def is_learning(self) -> bool:
        """It goes by the replay, so that one which a resume has lost fills up again first."""
        return self._replay.table.added // self._replay.num_envs * self.all_envs > self._learning_starts

    @property
    def acts_at_random(self) -> bool:
        """While the replay first fills, unless there is a trained policy to fill it with."""
        return self._run.is_from_scratch and not self.is_learning

    def crossed(self, period: int) -> int:
        """How many multiples of `period` this update's steps have passed."""
        return multiples_passed(self._run.steps, self.vector_steps * self.all_envs, period)

    def gradient_steps_due(self, batch_size: int) -> list[int]:
        """In stacks, each of whose batches fit in memory together."""
        due = self.crossed(self._train_freq) * self._gradient_steps if self.is_learning else 0
        return in_stacks(due, batch_size * self._replay.transition_bytes)

    def interleave(
        self,
        model: Any,
        collector: Stepper,
        take_step: Callable[[], Any],
        batch_size: int,
        log_interval: int,
        whole_replay: Any = None,
    ) -> Iterator[int]:
        """The whole run: calls `take_step` for each step of the envs, and gives the counts of gradient steps due.

        What the caller then puts into `figures` is logged. If the store is part of a `whole_replay`, that is saved.
        """
        run = self._run
        for _ in run.updates(model, collector, self.steps_on_this_rank, replay=whole_replay or self._replay):
            for _ in collector.turns(self.vector_steps):
                take_step()
            run.record(collector.take_episodes())
            self.figures = {}
            yield from self.gradient_steps_due(batch_size)
            run.finish_update(log_row(run, self.figures), log=self.crossed(log_interval) > 0)


def multiples_passed(steps: int, latest: int, period: int) -> int:
    """How many multiples of `period` the `latest` of these steps have passed."""
    return steps // period - (steps - latest) // period


def in_stacks(count: int, batch_bytes: int) -> list[int]:
    """`count` batches, in stacks that each fit in memory."""
    most = max(1, STACK_BYTES // batch_bytes)
    return [min(most, count - taken) for taken in range(0, count, most)]


def log_row(run: Run, losses: dict[str, float]) -> dict[str, Any]:
    """The keys that the off-policy algorithms share, unless OpenAI Baselines gave them others."""
    return {
        "total_timesteps": run.steps,
        "episodes": run.episodes.count,
        "fps": run.clock.speed(run.steps),
        "eprewmean": run.episodes.mean_return,
        "eplenmean": run.episodes.mean_length,
        **losses,
    }
