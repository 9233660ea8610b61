"""The checkpoints in a run's folder. docs/reference/files.md describes their layout.

A checkpoint is a folder of files, of which the run's own is written last and removed first. So a checkpoint
that has it is whole, at whatever moment the process was killed.
"""

import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from baselines._errors import UsageError
from baselines._storage.model_file import MODEL_FORMAT, read_model
from baselines._storage.run_folder import CHECKPOINT_RUN_FILE, CHECKPOINTS, MODEL_FILE, has_checkpoint, set_aside
from baselines._storage.state_file import DamagedFileError, State, StateFormat

CHECKPOINT_FORMAT = StateFormat("checkpoint", version=2)


@dataclass(frozen=True)
class Checkpoint:
    path: Path

    @classmethod
    def at(cls, run_folder: Path, steps: int) -> "Checkpoint":
        return cls(run_folder / CHECKPOINTS / f"step-{steps:012d}")

    @property
    def steps(self) -> int:
        return int(self.path.name.removeprefix("step-"))

    @property
    def is_finished(self) -> bool:
        return (self.path / CHECKPOINT_RUN_FILE).exists()

    def write_rank(self, rank: int, state: State, replay: State | None) -> None:
        CHECKPOINT_FORMAT.write(self._rank_file(rank), state)
        if replay is not None:
            CHECKPOINT_FORMAT.write(self._replay_file(rank), replay)

    def finish(self, model: State, run: State) -> None:
        """Call it once every rank has written its part."""
        MODEL_FORMAT.write(self.path / MODEL_FILE, model)
        CHECKPOINT_FORMAT.write(self.path / CHECKPOINT_RUN_FILE, run)

    def read_run(self) -> State:
        return CHECKPOINT_FORMAT.read(self.path / CHECKPOINT_RUN_FILE)

    def read_model(self) -> State:
        return read_model(self._existing(self.path / MODEL_FILE))

    def read_rank(self, rank: int) -> State:
        return CHECKPOINT_FORMAT.read(self._existing(self._rank_file(rank)))

    def read_replay(self, rank: int) -> State | None:
        file = self._replay_file(rank)
        return CHECKPOINT_FORMAT.read(file) if file.exists() else None

    def drop_replay(self) -> None:
        for file in self.path.glob("replay-*"):
            file.unlink()

    def remove(self) -> None:
        (self.path / CHECKPOINT_RUN_FILE).unlink(missing_ok=True)
        shutil.rmtree(self.path, ignore_errors=True)

    def set_aside(self) -> None:
        set_aside(self.path.parent.parent, [self.path])

    def _rank_file(self, rank: int) -> Path:
        return self.path / f"rank-{rank}.safetensors"

    def _replay_file(self, rank: int) -> Path:
        return self.path / f"replay-{rank}.safetensors"

    def _existing(self, file: Path) -> Path:
        if not file.exists():
            raise DamagedFileError(f"{file} is missing.")
        return file


def checkpoints_in(run_folder: Path) -> list[Checkpoint]:
    """Newest first, unfinished ones included."""
    paths = [path for path in (run_folder / CHECKPOINTS).glob("step-*") if re.fullmatch(r"step-\d+", path.name)]
    return sorted(map(Checkpoint, paths), key=lambda checkpoint: -checkpoint.steps)


def check_has_lost_no_checkpoints(run_folder: Path) -> None:
    """Refuse to resume, and so to start again from step 0, where a run has left a model but no checkpoint."""
    model = run_folder / MODEL_FILE
    if model.exists() and not has_checkpoint(run_folder):
        raise UsageError(
            f"The run in {run_folder} has no checkpoint, so it can't be resumed. To train on from its model, "
            f"start a new run with {shlex.quote(f'--load_path={model}')} (in Python, load_path) and another log_path."
        )


def prune(run_folder: Path, keep: int) -> None:
    """Keep the newest `keep` checkpoints, and the replay, which is by far the largest part, of the newest alone."""
    checkpoints = checkpoints_in(run_folder)
    kept = [checkpoint for checkpoint in checkpoints if checkpoint.is_finished][:keep]
    for checkpoint in checkpoints:
        if checkpoint not in kept:
            checkpoint.remove()
    for checkpoint in kept[1:]:
        checkpoint.drop_replay()
