"""The model with the highest mean training return: the one of a run, and the one in `checkpoint_path`."""

import math
from pathlib import Path

from baselines import kit, logger

EPISODES = 100


def file_in(checkpoint_path: kit.PathLike | None) -> Path | None:
    """Its name is not among a run's files, so the folder may be a run's too."""
    return None if checkpoint_path is None else Path(checkpoint_path).expanduser().absolute() / "model"


class BestModel:
    """The best model of a run. `file` outlasts the run: only a higher mean than its own replaces it."""

    def __init__(self, run: kit.Run, file: Path | None) -> None:
        self._run, self._file = run, file
        self._record: kit.State | None = None
        self._mean_in_file: float | None = None
        if file is not None and run.has_steps:
            kit.check_writable_folder(file.parent, "checkpoint_path")
            self._mean_in_file = kit.read_model(file).get("mean_return") if file.exists() else None

    def announce_start(self) -> None:
        if self._file is not None and self._file.exists() and self._run.steps == 0:
            self._run.say(f"Starting from the model in {self._file}")

    def keep_if_record(self) -> None:
        run, mean = self._run, self._run.episodes.mean_return
        if run.episodes.count >= EPISODES and (self._record is None or mean > self._record["mean_return"]):
            self._record = {**run.sound_model_state(), "mean_return": mean, "steps": run.steps}
            self._offer_to_file(self._record)

    def restore(self) -> None:
        """The run is over. Without any record, the file is offered the latest model, for a later call to start from."""
        run = self._run
        if self._record is not None:  # the last steps may have missed the regular look
            self.keep_if_record()
        self._offer_to_file(self._record or run.model.get_state())
        has_reached_target = any(run.communicator.gather(run.has_reached_target()))
        if self._record is None or has_reached_target:  # an earlier model might not reach it
            return
        run.model.set_state(self._record | run.model.policy.get_state())
        steps, mean = self._record["steps"], self._record["mean_return"]
        run.say(f"The model is that of step {steps:,}, whose mean return of {mean:.4g} was the run's best.")

    def get_state(self) -> kit.State:
        return {"record": self._record}

    def set_state(self, state: kit.State) -> None:
        self._record = state["record"]

    def _offer_to_file(self, state: kit.State) -> None:
        is_better = self._mean_in_file is None or state.get("mean_return", -math.inf) > self._mean_in_file
        if self._file is not None and self._run.communicator.is_root and is_better:
            try:
                kit.write_model(self._file, state)
                self._mean_in_file = state.get("mean_return")
            except OSError as error:
                logger.warn(f"Warning: {self._file} could not be written ({error}). The run keeps its best model.")
