"""A run's hold on its folder and its logs."""

import contextlib
import functools
import hashlib
import secrets
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from baselines import logger
from baselines._arguments import PathLike
from baselines._errors import UsageError
from baselines._logs.events import TensorBoardOutputFormat
from baselines._logs.formats import check_formats
from baselines._logs.marks import cut_logs_back, mark_logs, new_shelf
from baselines._logs.writers import RunWriter, TrackedRun
from baselines._mpi.communicator import Communicator
from baselines._storage.atomic import check_writable_folder, remove_scraps, replacing
from baselines._storage.checkpoints import checkpoints_in
from baselines._storage.locks import check_no_live_run, holding_folder
from baselines._storage.log_file import release_inherited
from baselines._storage.metadata_file import read_metadata, write_metadata
from baselines._storage.run_folder import BEST_MODEL_FILE, set_aside_earlier_run
from baselines._storage.state_file import State
from baselines._training.agreement import check_shared_folder
from baselines._training.checkpointing import Restored
from baselines._training.metadata import describe, versions
from baselines._training.options import RunOptions
from baselines._training.tracking import copy_attachments


class RunFiles:
    """`folder` is the same on every rank. Unless `is_chosen`, it is a temporary one, known only after `open`."""

    folder: Path

    def __init__(self, options: RunOptions, communicator: Communicator) -> None:
        self._log_path, self._communicator = options.log_path, communicator
        communicator.together(lambda: check_writable_folder(options.log_path, "log_path") if options.log_path else None)
        self._log_format = options.log_format
        self._on_root(lambda: check_formats(options.log_format or ()))
        self._writers: list[RunWriter] = []
        path = communicator.broadcast(options.log_path or logger._chosen_dir())
        self.is_chosen = path is not None
        self.earlier: dict[str, Any] = {}
        """The metadata that a resume finds."""
        if path is not None:
            self.folder = Path(path).expanduser().absolute()
        if options.resume:
            if path is None:
                raise UsageError("There is no folder to resume from. Set log_path, or configure the logger.")
            check_shared_folder(communicator, self.folder, options.log_path)
            self._on_root(lambda: check_no_live_run(self.folder))
            self.earlier = communicator.broadcast(read_metadata(self.folder))

    @property
    def earlier_arguments(self) -> dict[str, Any]:
        return arguments if isinstance(arguments := self.earlier.get("arguments"), dict) else {}

    def open(self, cleanup: contextlib.ExitStack, restored: Restored | None, description: dict[str, Any]) -> None:
        """Take the folder, and clear it of an earlier run or of all that came after the restored checkpoint."""
        if self.is_chosen:
            check_shared_folder(self._communicator, self.folder, self._log_path)
        current = logger._current_if_any()
        if self._log_path is not None and not (current and current.dir and _is_same(current.dir, self._log_path)):
            cleanup.enter_context(logger._of_run(self._log_path, self._communicator.is_root, self._log_format))
        elif self._log_format is not None and self._communicator.is_root and (own := logger.get_dir()):
            cleanup.enter_context(logger._with_formats(logger.get_current(), own, self._log_format))
        folder = self._communicator.broadcast(logger.get_dir())
        if folder is None:
            raise UsageError("The logger has no folder for this run's files. Set log_path.")
        self.folder = Path(folder).absolute()
        if not self.is_chosen:
            check_shared_folder(self._communicator, self.folder)
        # A copy, since the caller's arguments may change before the end.
        self._metadata = {**describe(description), "versions": versions()}
        # Also the point by which every rank has read what it needs, and has opened its own files.
        released = self._communicator.gather([] if restored else release_inherited(self.folder))
        later = self._communicator.broadcast(new_shelf(self.folder, restored.checkpoint.steps if restored else 0))

        def take() -> None:
            cleanup.enter_context(holding_folder(self.folder))
            remove_scraps(self.folder)
            if restored:
                self._go_back_to(restored, later)
            elif shelf := set_aside_earlier_run(self.folder, [name for names in released for name in names]):
                logger.info(f"The earlier run in this folder is now in {shelf}")

        self._on_root(take)
        logs = restored.run["logs"] if restored else {}
        self._is_resumed, self._tracker_seed = restored is not None, logs.get("tracker_seed") or secrets.token_hex(16)
        if restored:
            for writer in _event_writers():  # on every rank, since each may have its own
                if "tensorboard_origin" not in logs:
                    writer._put_on_env_steps(restored.checkpoint.steps, later)
                writer._origin = logs.get("tensorboard_origin", 0)
                writer._go_back_to(writer._origin + restored.checkpoint.steps + 1, later)

    def begin_run(self, settings: dict[str, Any], steps: Callable[[], int]) -> None:
        """Put TensorBoard and the trackers on the run's steps, and give them its settings."""
        # A hash, so that no checkpoint can name a tracker's run other than its own.
        key = hashlib.sha256(ascii(self._tracker_seed).encode()).hexdigest()[:16]
        attachments = functools.partial(copy_attachments, self.folder)
        run = TrackedRun(self.folder, settings, key, self._is_resumed, steps, attachments, logger.warn)
        self._writers = [output for output in logger.get_current().output_formats if isinstance(output, RunWriter)]
        for writer in self._writers:
            writer._begin_run(run)

    def end_run(self, ended: str, is_urgent: bool) -> None:
        for writer in self._writers:
            writer._end_run(ended, is_urgent)

    def record_start(self) -> None:
        if self._communicator.is_root:
            write_metadata(self.folder, self._metadata)

    def record_end(self, ended: str, seconds: float) -> None:
        """For the rank that has saved the model."""
        write_metadata(self.folder, {**self._metadata, "ended": ended, "training_seconds": seconds})

    def mark_logs(self) -> State:
        origin = next((writer._origin for writer in _event_writers()), 0)
        return {"lines": mark_logs(self.folder), "tensorboard_origin": origin, "tracker_seed": self._tracker_seed}

    def _go_back_to(self, restored: Restored, shelf: Path) -> None:
        # First, because it may refuse.
        for notice in cut_logs_back(self.folder, restored.run["logs"]["lines"], shelf, restored.checkpoint.steps):
            logger.warn(notice)
        for checkpoint in checkpoints_in(self.folder):
            if not checkpoint.is_finished:
                checkpoint.remove()
            elif checkpoint.steps > restored.checkpoint.steps:
                checkpoint.set_aside()
        best = self.folder / BEST_MODEL_FILE
        # The run now goes by the checkpoint's best score, and may replace a better model from after it.
        if best.exists() and best.stat().st_mtime > restored.checkpoint.path.stat().st_mtime:
            with replacing(shelf / BEST_MODEL_FILE) as scratch:
                shutil.copyfile(best, scratch)
        if shelf.exists():
            logger.info(f"What came after the checkpoint is now in {shelf}")

    def _on_root(self, action: Callable[[], None]) -> None:
        """The other ranks wait for it, and share its refusal."""
        self._communicator.together(lambda: action() if self._communicator.is_root else None)


def _event_writers() -> list[TensorBoardOutputFormat]:
    current = logger.get_current()
    return [x for x in current.output_formats if isinstance(x, TensorBoardOutputFormat) and x not in current._guests]


def _is_same(first: PathLike, second: PathLike) -> bool:
    return Path(first).expanduser().resolve() == Path(second).expanduser().resolve()
