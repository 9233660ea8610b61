"""HER's own files: params.json, and in `save_path` the best policy, the latest and one every few epochs."""

import contextlib
import json
import math
import re
from collections.abc import Mapping
from pathlib import Path

from baselines import kit, logger

_BEST, _LATEST, _MODEL = "policy_best", "policy_latest", "model.safetensors"
_SCORES = ("test/success_rate", "test/return", "train/success_rate", "eprewmean")


def write_params(folder: Path, is_resumed: bool) -> None:
    """The run's arguments, in the file in which OpenAI Baselines' tools look for them."""
    file, metadata = folder / "params.json", json.loads((folder / "metadata.json").read_bytes())
    if file.exists() and not is_resumed:
        kit.set_aside(folder, [file])
    kit.write_text(file, json.dumps(metadata["arguments"], indent=2) + "\n")


class PolicyFolder:
    """The best policy's file holds its score, so no resume can forget it."""

    def __init__(self, path: kit.PathLike, interval: int) -> None:
        self._folder, self._interval = Path(path).expanduser().absolute(), interval
        if self._folder.is_file():
            raise kit.UsageError(f"save_path is the file {path}, and her saves several. Name a folder.")
        kit.check_writable_folder(path, "save_path")
        self._best = -math.inf

    def open(self, is_resumed: bool) -> None:
        if is_resumed:
            with contextlib.suppress(kit.UsageError):  # there is none yet
                self._best = kit.read_model(self._folder / _BEST).get("score", -math.inf)
            return
        earlier = [
            file for file in self._folder.glob("policy_*") if re.fullmatch(r"policy_(best|latest|\d+)", file.name)
        ]
        if shelf := kit.set_aside(self._folder, earlier):
            logger.info(f"The earlier policies in {self._folder} are now in {shelf}")

    def save_epoch(self, model: kit.State, epoch: int, row: Mapping[str, float]) -> None:
        """Goes by the first of `_SCORES` that the log row has. Of equal policies, the later is the best."""
        score = next((row[key] for key in _SCORES if not math.isnan(row.get(key, math.nan))), -math.inf)
        if score >= self._best:
            self._best = score
            kit.write_model(self._folder / _BEST, model | {"score": score})
        if self._interval and epoch % self._interval == 0:
            kit.write_model(self._folder / f"policy_{epoch}", model)
        self.save_latest(model)

    def save_latest(self, model: kit.State, is_trained: bool = True) -> None:
        """A run that only loads leaves the policies of an earlier one as they are."""
        for name in (_LATEST, _MODEL) if is_trained else (_MODEL,):
            kit.write_model(self._folder / name, model)
