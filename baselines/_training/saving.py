"""What a run saves: its checkpoints, its final model, and what can be rescued when it fails."""

import contextlib
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from baselines._errors import NonFiniteError, RanksDivergedError, is_disk_full
from baselines._logs.marks import sync_files
from baselines._storage.metadata_file import FAILED
from baselines._storage.model_file import MODEL_FORMAT
from baselines._storage.run_folder import MODEL_FILE
from baselines._storage.state_file import State
from baselines._training import notices
from baselines._training.agreement import differing_weight
from baselines._training.checkpointing import CheckpointWriter
from baselines._training.finite import NonFiniteUpdateError, check_update
from baselines._training.options import Command
from baselines._training.progress import Clock
from baselines._training.run_files import RunFiles
from baselines._training.run_state import RunState
from baselines._training.signals import Terminated


class Position(NamedTuple):
    update: int
    steps: int
    total_steps: int


class Saver:
    """`position` is where the last whole update ended. `settings` are those that a resume compares."""

    position: Position

    def __init__(
        self,
        model: Any,
        state: RunState,
        files: RunFiles,
        checkpoints: CheckpointWriter,
        settings: Mapping[str, Any],
        clock: Clock,
        command: Command | None,
        job_size: int,
    ) -> None:
        self._model, self._state, self._files, self.checkpoints = model, state, files, checkpoints
        self._settings, self._clock, self._command = settings, clock, command
        self._communicator, self._job_size = state.communicator, job_size
        self.model_file = files.folder / MODEL_FILE
        self.has_unsaved_work, self.may_checkpoint = False, True
        self._rescuing = threading.Lock()

    def sound_model_state(self, update: int, steps: int) -> State:
        """The last step of an update can ruin the weights while its loss is still finite."""
        state = self._model.get_state()
        check_update({f"The weight {name}": array for name, array in state["weights"].items()}, update, steps)
        return state

    def write_checkpoint(self, is_mid_update: bool = False) -> None:
        """All ranks call it together. From the middle of an update, a resume starts new episodes."""
        state, (update, steps, _) = self._state, self.position
        model_state = self.sound_model_state(update, steps)
        if difference := differing_weight(self._communicator, model_state["weights"]):
            raise RanksDivergedError(
                f"{difference} at step {steps:,}. A callback or a layer has to change the weights on all ranks alike."
            )
        of_rank: State = {}
        with contextlib.suppress(Exception) if is_mid_update else contextlib.nullcontext():  # a worker may be dead
            monitor_files = state.env.venv._monitor_files() if state.env else ()
            sync_files(filter(None, [*monitor_files, state.episodes.monitor_file]))
            of_rank = state.of_this_rank()

        def root_states() -> tuple[State, State]:
            return model_state, {
                "settings": self._settings,
                "seed": state.seed,
                "ranks": self._communicator.size,
                **self.position._asdict(),
                "is_mid_update": is_mid_update,
                "elapsed": self._clock.elapsed,
                **state.of_all_ranks(),
                "logs": self._files.mark_logs(),
            }

        self.checkpoints.write(steps, of_rank, state.of_replay(), root_states)

    def write_final_model(self, ended: str | None) -> None:
        """With `ended` None, the run had nothing to do, and its files stay as they are."""
        model_state = self.sound_model_state(*self.position[:2])
        if self._communicator.is_root and (ended or not self.model_file.exists()):
            MODEL_FORMAT.write(self.model_file, model_state)
        if self._communicator.is_root and ended:
            self._files.record_end(ended, self._clock.elapsed)
        self.has_unsaved_work = False

    def whereabouts(self, model_files: list[Path]) -> str:
        """Where the work of a run that stops early is, and how to go on with it."""
        newest, steps = self.checkpoints.newest, self.position.steps
        way_on = [notices.how_to_train_on(file, self._command) for file in model_files[:1]]
        if newest is not None:
            way_on = [notices.how_to_resume(steps, newest, self._command, self._job_size)]
        return "\n".join([notices.model_saved(steps, model_files), *way_on])

    def rescue(self, error: BaseException | None = None, is_mid_update: bool = True) -> None:
        """Save what can be saved of a run that ends at once, and say where. It waits for no other rank."""
        with self._rescuing:
            is_on_root_too = isinstance(error, RanksDivergedError) and not self._communicator.is_root
            if not self.has_unsaved_work or is_on_root_too or isinstance(error, NonFiniteUpdateError):
                return
            self.has_unsaved_work, model_state = False, self._model.get_state()
            # An env's NaN can reach the statistics and leave the weights alone.
            if _has_nan(model_state) or not all(np.isfinite(w).all() for w in model_state["weights"].values()):
                return
            files = self._save_wherever_possible(model_state, is_disk_full(error))
            if self.model_file in files:
                with contextlib.suppress(OSError):
                    self._files.record_end(FAILED, self._clock.elapsed)
            if error is None or isinstance(error, KeyboardInterrupt | Terminated):  # maybe in the middle of any change
                self._tell(files)
                return
            if self._wants_checkpoint_after(error):
                with contextlib.suppress(Exception):  # the first error is the one to report
                    self.write_checkpoint(is_mid_update)
            error.add_note(self.whereabouts(files))
            if isinstance(error, SystemExit):  # which Python shows without its notes
                self._tell(files)

    def _tell(self, files: list[Path]) -> None:
        with contextlib.suppress(OSError):
            print(self.whereabouts(files), file=sys.stderr, flush=True)

    def _wants_checkpoint_after(self, error: BaseException) -> bool:
        """A recent one is worth more, since a resume from it is exact. A NaN may be in the replay."""
        is_possible = self._communicator.size == 1 and not isinstance(error, NonFiniteError)
        newest = self.checkpoints.newest
        is_ahead = newest is None or newest.steps < self.position.steps
        return is_possible and is_ahead and self.may_checkpoint and not self.checkpoints.has_written_lately

    def _save_wherever_possible(self, model: State, has_no_room: bool) -> list[Path]:
        """--save_path is meant for a finished model, so only a lack of room uses it."""
        saved, save_path = _try_to_write(model, self.model_file), self._command and self._command.save_path
        if isinstance(save_path, str) and (has_no_room or not saved):
            saved += _try_to_write(model, Path(save_path).expanduser().absolute())
        # The temporary folder comes last, because a cluster empties it when the job ends.
        places: list[Callable[[], Any]] = [] if saved else [os.getcwd, Path.home, tempfile.gettempdir]
        for find_folder in places:
            with contextlib.suppress(OSError, RuntimeError):
                descriptor, name = tempfile.mkstemp(".safetensors", f"{model['algorithm']}-rescued-", find_folder())
                os.close(descriptor)
                if saved := _try_to_write(model, Path(name)):
                    break
                os.unlink(name)
        return saved


def _try_to_write(model: State, file: Path) -> list[Path]:
    try:
        MODEL_FORMAT.write(file, model)
    except OSError:
        return []
    return [file]


def _has_nan(node: Any) -> bool:
    if isinstance(node, dict | list | tuple):
        return any(map(_has_nan, node.values() if isinstance(node, dict) else node))
    return isinstance(node, np.ndarray) and node.dtype.kind == "f" and bool(np.isnan(node).any())
