"""The folder of `save_path`: the best policy, the latest, and one every few epochs."""

import contextlib
import math
import re
from collections.abc import Mapping
from pathlib import Path

from baselines import logger
from baselines._arguments import PathLike
from baselines._errors import UsageError
from baselines._storage.atomic import check_writable_folder
from baselines._storage.model_file import MODEL_FORMAT, read_model
from baselines._storage.run_folder import MODEL_FILE, set_aside
from baselines._storage.state_file import State

_BEST, _LATEST = "policy_best", "policy_latest"
_SCORES = ("test/success_rate", "test/return", "train/success_rate", "eprewmean")


class PolicyFolder:
    """The best policy's file holds its score, so no resume can forget it."""

    def __init__(self, path: PathLike, interval: int) -> None:
        self._folder, self._interval = Path(path).expanduser().absolute(), interval
        if self._folder.is_file():
            raise UsageError(f"save_path is the file {path}, and her saves several. Name a folder.")
        check_writable_folder(path, "save_path")
        self._best = -math.inf

    def open(self, is_resumed: bool) -> None:
        if is_resumed:
            with contextlib.suppress(UsageError):  # there is none yet
                self._best = read_model(self._folder / _BEST).get("score", -math.inf)
            return
        earlier = [
            file for file in self._folder.glob("policy_*") if re.fullmatch(r"policy_(best|latest|\d+)", file.name)
        ]
        if shelf := set_aside(self._folder, earlier):
            logger.info(f"The earlier policies in {self._folder} are now in {shelf}")

    def save_epoch(self, model: State, epoch: int, row: Mapping[str, float]) -> None:
        """Goes by the first of `_SCORES` that the log row has. Of equal policies, the later is the best."""
        score = next((row[key] for key in _SCORES if not math.isnan(row.get(key, math.nan))), -math.inf)
        if score >= self._best:
            self._best = score
            MODEL_FORMAT.write(self._folder / _BEST, model | {"score": score})
        if self._interval and epoch % self._interval == 0:
            MODEL_FORMAT.write(self._folder / f"policy_{epoch}", model)
        self.save_latest(model)

    def save_latest(self, model: State, is_trained: bool = True) -> None:
        """A run that only loads leaves the policies of an earlier one as they are."""
        for name in (_LATEST, MODEL_FILE) if is_trained else (MODEL_FILE,):
            MODEL_FORMAT.write(self._folder / name, model)
