"""The model with the highest mean training return: the one of a run, and the one in `checkpoint_path`."""

import math
from pathlib import Path

from baselines import logger
from baselines._arguments import PathLike
from baselines._storage.atomic import check_writable_folder
from baselines._storage.model_file import MODEL_FORMAT, read_model
from baselines._storage.state_file import State
from baselines._training.run import Run
from baselines.deepq._model import ActWrapper

_EPISODES = 100


def file_in(checkpoint_path: PathLike | None) -> Path | None:
    """Its name is not among a run's files, so the folder may be a run's too."""
    return None if checkpoint_path is None else Path(checkpoint_path).expanduser().absolute() / "model"


class BestModel:
    """`file` outlasts the run: only a higher mean than its own replaces it."""

    def __init__(self, run: Run, model: ActWrapper, file: Path | None) -> None:
        self._run, self._model, self._file = run, model, file
        self._record: State | None = None
        self._mean_in_file: float | None = None
        if file is not None and run.has_steps:
            check_writable_folder(file.parent, "checkpoint_path")
            self._mean_in_file = read_model(file).get("mean_return") if file.exists() else None

    def announce_start(self) -> None:
        if self._file is not None and self._file.exists() and self._run.steps == 0:
            self._say(f"Starting from the model in {self._file}")

    def keep_if_record(self) -> None:
        run, mean = self._run, self._run.episodes.mean_return
        if run.episodes.count >= _EPISODES and (self._record is None or mean > self._record["mean_return"]):
            self._record = {**run.sound_model_state(), "mean_return": mean, "steps": run.steps}
            self._offer_to_file(self._record)

    def restore(self) -> None:
        """The run is over. Without any record, the file is offered the latest model, for a later call to start from."""
        run = self._run
        if self._record is not None:  # the last steps may have missed the regular look
            self.keep_if_record()
        self._offer_to_file(self._record or self._model._get_state())
        has_reached_target = any(run.communicator.gather(run.has_reached_target()))
        if self._record is None or has_reached_target:  # an earlier model might not reach it
            return
        self._model._set_state(self._record | {"epsilon": self._model._epsilon})
        steps, mean = self._record["steps"], self._record["mean_return"]
        self._say(f"The model is that of step {steps:,}, whose mean return of {mean:.4g} was the run's best.")

    def get_state(self) -> State:
        return {"record": self._record}

    def set_state(self, state: State) -> None:
        self._record = state["record"]

    def _offer_to_file(self, state: State) -> None:
        is_better = self._mean_in_file is None or state.get("mean_return", -math.inf) > self._mean_in_file
        if self._file is not None and self._run.communicator.is_root and is_better:
            try:
                MODEL_FORMAT.write(self._file, state)
                self._mean_in_file = state.get("mean_return")
            except OSError as error:
                logger.warn(f"Warning: {self._file} could not be written ({error}). The run keeps its best model.")

    def _say(self, line: str) -> None:
        if self._run.communicator.is_root:
            logger.info(line)
