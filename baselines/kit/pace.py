"""Deciding when an off-policy algorithm learns from its replay."""

import math
import warnings
from collections.abc import Callable

import numpy as np

from baselines._training.sizes import STACK_BYTES
from baselines.kit.replay import Replay
from baselines.kit.run import Run


class Pace:
    """`gradient_steps` for every `train_freq` env steps, counted over all envs and ranks.

    An update of the run is `vector_steps` steps of each env, which are `steps` on this rank, and the gradient steps
    that are then due.
    """

    def __init__(self, run: Run, replay: Replay, train_freq: int, gradient_steps: int, learning_starts: int) -> None:
        self._run, self._replay = run, replay
        self._train_freq, self._gradient_steps, self._learning_starts = train_freq, gradient_steps, learning_starts
        self.all_envs = sum(run.communicator.gather(replay.num_envs))
        self.vector_steps = math.ceil(train_freq / self.all_envs)
        self.steps = self.vector_steps * replay.num_envs
        asked = 0 if run.arguments["load_replay"] else run.arguments["total_timesteps"] or 0
        if 0 < asked <= learning_starts and run.communicator.is_root:
            message = f"The run ends at step {asked:,}, before it learns anything. "
            message += f"Lower learning_starts, which is {learning_starts:,}."
            warnings.warn(message, stacklevel=7)  # the caller of learn

    @property
    def stored_steps(self) -> int:
        """Those that the replays of all ranks have ever got."""
        return self._replay.table.added // self._replay.num_envs * self.all_envs

    @property
    def is_learning(self) -> bool:
        """It goes by the replay, so that one which a resume has lost fills up again first."""
        return self.stored_steps > self._learning_starts

    @property
    def begins_learning(self) -> bool:
        """Whether the steps that were just stored are those that made `is_learning` true."""
        return 0 < self.stored_steps - self._learning_starts <= self.vector_steps * self.all_envs

    @property
    def acts_at_random(self) -> bool:
        """While the replay first fills, unless there is a trained policy to fill it with."""
        return self._run.is_from_scratch and not self.is_learning

    def explorer(self, act: Callable[[np.ndarray], np.ndarray] | None = None) -> Callable[[np.ndarray], np.ndarray]:
        """For a collector of Box actions: uniform ones while `acts_at_random`, then `act`'s or the policy's own."""
        policy, rng = self._run.model.policy, self._run.rng
        trained = act or (lambda obs: policy.act(obs, rng))
        return lambda obs: policy.actions.uniform(rng, len(obs)) if self.acts_at_random else trained(obs)

    def gradient_steps_due(self, batch_size: int) -> list[int]:
        """In stacks, each of whose batches fit in memory together."""
        due = self._run.crossed(self._train_freq) * self._gradient_steps if self.is_learning else 0
        return in_stacks(due, batch_size * self._replay.transition_bytes)


def in_stacks(count: int, batch_bytes: int) -> list[int]:
    """`count` batches, in stacks that each fit in memory."""
    most = max(1, STACK_BYTES // batch_bytes)
    return [min(most, count - taken) for taken in range(0, count, most)]
