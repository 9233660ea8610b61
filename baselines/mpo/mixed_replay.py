"""Mixed replay: batches that are partly drawn from the replay, and partly the next transitions of a queue."""

import math

import numpy as np

from baselines import kit


class Queue:
    """Gives each transition of `replay` once and in order, `share` at a time.

    It is a place in the replay that follows from the number of stored steps, so a checkpoint needs nothing more. A
    transition joins once `reach` steps of its env are stored from it on, since it has no second chance at a whole
    target.
    """

    def __init__(self, replay: kit.Replay, share: int, reach: int) -> None:
        self.share, self._table, self._waiting = share, replay.table, (reach - 1) * replay.num_envs

    def take(self, added_before: int) -> np.ndarray:
        """Slots [batch, share]: the shares that have become whole since the replay had got so many steps."""
        first, end = (max(added - self._waiting, 0) // self.share for added in (added_before, self._table.added))
        return np.arange(first * self.share, end * self.share).reshape(-1, self.share) % self._table.capacity

    def least_capacity(self, steps_at_once: int) -> int:
        """With it, no transition is overwritten before its turn."""
        return steps_at_once + self._waiting + self.share


def queue_and_pace(
    run: kit.Run, replay: kit.Replay, replay_fraction: float, batch_size: int, reach: int, train_freq: int, starts: int
) -> tuple[Queue, kit.Pace]:
    """For a run whose queue decides how many gradient steps are due. All ranks call it together."""
    reason = "can't be chosen with a replay_fraction below 1, which fixes how much is learned. Leave one out."
    run.refuse(["gradient_steps", "samples_per_insert"], reason)
    run.arguments["gradient_steps"] = 1  # a preset's is unused, and a config mustn't repeat it
    if (share := round(batch_size * (1 - replay_fraction))) < 1:
        raise kit.UsageError(
            f"replay_fraction={replay_fraction:g} leaves the queue no place in a batch of {batch_size}. Lower it, or "
            "raise batch_size."
        )
    if replay.demonstrations is not None:
        kit.expert_rows(run.arguments["expert_share"], batch_size - share)  # it refuses a share that gives them none
    if len(set(run.communicator.gather(replay.num_envs))) > 1:
        raise kit.UsageError("With a replay_fraction below 1, all queues must fill alike. Give each rank as many envs.")
    of_all_ranks = share * run.communicator.size
    batches = math.ceil(train_freq / of_all_ranks)
    queue, pace = Queue(replay, share, reach), kit.Pace(run, replay, batches * of_all_ranks, batches, starts)
    least = queue.least_capacity(starts // run.communicator.size + pace.steps)
    if run.has_steps and replay.table.capacity < least:
        raise kit.UsageError(
            f"Transitions would leave the replay while they wait in the queue. Raise buffer_size to "
            f"{least + replay.num_envs:,}, or lower learning_starts."
        )
    return queue, pace
