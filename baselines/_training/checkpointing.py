"""When and how the ranks of a run write a checkpoint together, and which one they resume from."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from baselines._errors import UsageError
from baselines._mpi.communicator import Communicator
from baselines._storage.checkpoints import Checkpoint, check_has_lost_no_checkpoints, checkpoints_in, prune
from baselines._storage.state_file import DamagedFileError, State

SECONDS_BETWEEN_CHECKPOINTS = 180
_LARGEST_SHARE_OF_TIME = 0.01


@dataclass(frozen=True)
class Restored:
    checkpoint: Checkpoint
    run: State
    model: State
    rank: State | None
    """None when the number of ranks has changed, or the envs of a run that failed could no longer be reached."""
    replay: State | None
    skipped: list[str]
    """What was wrong with each newer checkpoint."""


def read_newest(folder: Path, communicator: Communicator) -> Restored | None:
    """The newest checkpoint that is whole on every rank. Nothing in the folder changes."""
    candidates = communicator.broadcast([checkpoint for checkpoint in checkpoints_in(folder) if checkpoint.is_finished])
    skipped: list[str] = []
    for checkpoint in candidates:
        fault = None
        try:
            run, model = checkpoint.read_run(), checkpoint.read_model()
            rank = (checkpoint.read_rank(communicator.rank) or None) if run["ranks"] == communicator.size else None
            replay = checkpoint.read_replay(communicator.rank % run["ranks"])
        except DamagedFileError as error:
            fault = str(error).removesuffix(" Use another copy.")
        faults = [fault for fault in communicator.gather(fault) if fault]
        if not faults:
            return Restored(checkpoint, run, model, rank, replay, skipped)
        skipped.append(faults[0])
    if skipped:
        raise UsageError(
            f"No checkpoint in {folder} is whole: {skipped[0]} Restore it from a copy, or start afresh without resume."
        )
    communicator.together(lambda: check_has_lost_no_checkpoints(folder))
    return None


class CheckpointWriter:
    """`interval` is in steps; None goes by the clock, and 0 is never due."""

    def __init__(
        self, folder: Path, communicator: Communicator, interval: int | None, keep: int, newest: Checkpoint | None
    ) -> None:
        self._folder, self._communicator, self._interval, self._keep = folder, communicator, interval, keep
        self.newest = newest
        self._tried_steps = newest.steps if newest else 0
        self._due_time = time.monotonic() + SECONDS_BETWEEN_CHECKPOINTS
        self._written_time = -math.inf

    @property
    def has_written_lately(self) -> bool:
        return time.monotonic() - self._written_time < SECONDS_BETWEEN_CHECKPOINTS

    def is_due(self, steps: int) -> bool:
        if self._interval is None:
            return time.monotonic() >= self._due_time
        return self._interval > 0 and steps // self._interval > self._tried_steps // self._interval

    def write(
        self, steps: int, rank_state: State, replay: State | None, root_states: Callable[[], tuple[State, State]]
    ) -> None:
        """All ranks call this together, and if any can't write, all raise OSError. Earlier checkpoints stay."""
        start, checkpoint = time.monotonic(), Checkpoint.at(self._folder, steps)
        self._tried_steps = steps
        try:
            self._communicator.together(
                lambda: checkpoint.write_rank(self._communicator.rank, rank_state, replay), OSError
            )
            self._communicator.together(
                lambda: checkpoint.finish(*root_states()) if self._communicator.is_root else None, OSError
            )
            self.newest, self._written_time = checkpoint, time.monotonic()
        finally:
            if self._communicator.is_root:
                prune(self._folder, self._keep)
            now = time.monotonic()
            self._due_time = now + max(SECONDS_BETWEEN_CHECKPOINTS, (now - start) / _LARGEST_SHARE_OF_TIME)
