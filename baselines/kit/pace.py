"""Deciding when an off-policy algorithm learns from its replay, and how far its actors may run ahead."""

import math
from collections.abc import Iterable
from typing import Any

from baselines._errors import UsageError, warn_caller
from baselines._limits import LAG
from baselines._training.sizes import STACK_BYTES
from baselines.kit.actors import lag_in
from baselines.kit.limiter import RateLimiter
from baselines.kit.replay import Replay
from baselines.kit.run import Run

_ACTOR_STEPS = 16  # enough that a message costs little beside them
_ROUNDING = 1e-6


class Pace:
    """`gradient_steps` for every `train_freq` env steps, counted over all envs and ranks.

    An update of the run is `vector_steps` steps of each env, which are `steps` on this rank, and the gradient steps
    that are then due. With `Actors`, a `limiter` holds that ratio. It counts a step as inserted once it is ordered,
    and `steps_per_item` steps as one item of a batch.
    """

    def __init__(
        self,
        run: Run,
        replay: Replay,
        train_freq: int,
        gradient_steps: int,
        learning_starts: int,
        steps_per_item: int = 1,
    ) -> None:
        self._run, self._replay = run, replay
        self._train_freq, self._gradient_steps, self._learning_starts = train_freq, gradient_steps, learning_starts
        self.all_envs = sum(run.communicator.gather(replay.num_envs))
        self.vector_steps = math.ceil(train_freq / self.all_envs)
        self.limiter: Any = self._make_limiter(steps_per_item) if run.has_actors else None
        self.steps = self.vector_steps * replay.num_envs
        asked = 0 if run.arguments["load_replay"] else run.arguments["total_timesteps"] or 0
        if 0 < asked <= learning_starts and run.communicator.is_root:
            message = f"The run ends at step {asked:,}, before it learns anything. "
            message += f"Lower learning_starts, which is {learning_starts:,}."
            warn_caller(message)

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
        return 0 < self.stored_steps - self._learning_starts <= self._round

    @property
    def acts_at_random(self) -> bool:
        """While the replay first fills, unless there is a trained policy to fill it with."""
        return self._run.is_from_scratch and not self.is_learning

    def collect(self, collector: Any, **settings: Any) -> Iterable[dict[str, Any]]:
        """This update's steps, from what `Run.actors` gave. The settings go to its `collect`, with `count`.

        A setting that is a function gets the number of steps that the replays will have before the round.
        """

        def order_after(stored: int) -> dict[str, Any]:
            values = {name: x(stored) if callable(x) else x for name, x in settings.items()}
            return values | {"count": self.vector_steps}

        if (limiter := self.limiter) is None:
            return collector.collect(**order_after(self.stored_steps))
        if collector.has_begun_anew or not self.is_learning:  # nothing is owed for steps that were loaded or lost
            limiter.inserts = min(self.stored_steps, limiter.min_size) + len(collector) * self._round
            limiter.samples = 0
        while not len(collector) or (len(collector) <= self._lag and limiter.can_insert(self._round)):
            collector.order(**order_after(self.stored_steps + len(collector) * self._round))
            limiter.inserts += self._round
        self._under_way = (len(collector) - 1) * self._round
        return collector.take()

    def explore(self, explorer: Any) -> Iterable[dict[str, Any]]:
        """`collect` for an `Explorer`, whose actions are uniform as for `acts_at_random`."""
        return self.collect(explorer, random_steps=self._random_steps)

    def gradient_steps_due(self, batch_size: int) -> list[int]:
        """In stacks, each of whose batches fit in memory together."""
        batch_bytes = batch_size * self._replay.transition_bytes
        if not self.is_learning:
            return []
        if self.limiter is None:
            return in_stacks(self._run.crossed(self._train_freq) * self._gradient_steps, batch_bytes)
        return in_stacks(self._gradient_steps, batch_bytes) * self._take_samples()

    @property
    def _round(self) -> int:
        return self.vector_steps * self.all_envs

    def _random_steps(self, stored: int) -> int:
        return max((self._learning_starts - stored) // self.all_envs + 1, 0) if self._run.is_from_scratch else 0

    def _make_limiter(self, steps_per_item: int) -> RateLimiter:
        run, options = self._run, self._run.arguments
        self._draw = run.arguments["batch_size"] * self._gradient_steps * run.communicator.size
        ratio, train_freq = self._draw / self._train_freq, self._train_freq
        if options["samples_per_insert"]:
            run.refuse(["train_freq"], "and samples_per_insert both set how much is learned. Leave one out.")
            run.arguments["train_freq"] = run._setup.algorithm.options["train_freq"].default  # a preset's is unused
            ratio = options["samples_per_insert"] / steps_per_item
            train_freq = math.ceil(self._draw / ratio)
        least = _ACTOR_STEPS if options["actors"] else 1
        self.vector_steps = options["actor_steps"] or max(math.ceil(train_freq / self.all_envs), least)
        if run.has_steps and (steps := self.vector_steps * self._replay.num_envs) > self._replay.table.capacity:
            raise UsageError(
                f"An update's {steps:,} steps don't fit in the replay. Raise buffer_size, or lower actor_steps."
            )
        self._lag, buffer = lag_in(options), options["error_buffer"]
        if buffer and options["lag"] is not None:
            raise UsageError("lag and error_buffer both set how far the actors run ahead. Leave one out.")
        if buffer:
            self._lag = math.ceil(buffer / (self._round * ratio))
            LAG.check(self._lag, f"error_buffer lets the actors run {self._lag:,} updates ahead", "Lower it.")
        buffer = buffer or (self._lag + 1) * self._round * ratio + self._draw
        limiter = RateLimiter(ratio, self._learning_starts, buffer)
        limiter.check(self._round, self._draw)
        return run.track("limiter", limiter, shared=True)

    def _take_samples(self) -> int:
        """How often `gradient_steps` are due: for the steps that have come, and further only if the actors need it."""
        limiter, count = self.limiter, 0
        while limiter.can_sample(self._draw) and (
            limiter.error - self._under_way * limiter.samples_per_insert >= self._draw - _ROUNDING
            or not (self._under_way or limiter.can_insert(self._round))
        ):
            limiter.samples += self._draw
            count += 1
        return count


def in_stacks(count: int, batch_bytes: int) -> list[int]:
    """`count` batches, in stacks that each fit in memory."""
    most = max(1, STACK_BYTES // batch_bytes)
    return [min(most, count - taken) for taken in range(0, count, most)]
