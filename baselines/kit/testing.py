"""The contract that every algorithm keeps, as checks that anyone's tests can call."""

import copy
import functools
import math
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from baselines._arguments import PathLike, is_plain, options_of
from baselines._errors import UsageError
from baselines._storage.checkpoints import checkpoints_in
from baselines._storage.model_file import read_model
from baselines._storage.run_folder import CONFIG_FILE
from baselines._tensor.compilation import trace_count
from baselines.kit.model import Model


class Contract:
    """Short runs of `learn`, in `folder`. A check raises an AssertionError that says what is broken.

    `keywords` are those of `learn`, with an id as env. They should give at least four updates within `steps`, and
    learning should begin in the first half. Set `has_random_start` to False if the first weights are always the same.
    """

    CHECKS = ("resuming", "repeating", "saving", "copying", "seeds", "warm_up", "bad_options", "help")

    def __init__(
        self, learn: Callable[..., Model], folder: PathLike, steps: int, has_random_start: bool = True, **keywords: Any
    ) -> None:
        self._has_random_start = has_random_start
        self._learn, self.folder, self.steps, self._keywords = learn, Path(folder), steps, keywords
        self._traces: list[int] = []
        self._half_way: dict[str, np.ndarray] = {}

    def learn(self, name: str, **keywords: Any) -> Model:
        """A run in the subfolder `name`."""
        usual = {"total_timesteps": self.steps, "seed": 0, "log_path": self.folder / name, "progress": False}
        return self._learn(**usual | self._keywords | keywords)

    def repeat(self, name: str, **keywords: Any) -> Model:
        """A run in the subfolder `name` that starts from the unbroken run's config.yaml, and also evaluates."""
        objects = {key: value for key, value in self._keywords.items() if not is_plain(value)}
        options = {
            "eval_interval": self.steps // 3,
            "eval_episodes": 1,
            "checkpoint_interval": self.steps,
            "callbacks": [lambda _: None],
        }
        config = self.model and self.folder / "unbroken" / CONFIG_FILE  # which the unbroken run writes
        return self._learn(config=config, log_path=self.folder / name, progress=False, **objects | options | keywords)

    @functools.cached_property
    def model(self) -> Model:
        """That of the unbroken run, with which the others are compared."""
        return self.learn("unbroken", checkpoint_interval=self.steps // 2, callbacks=[self._watch])

    def check_all(self) -> None:
        for name in self.CHECKS:
            getattr(self, f"check_{name}")()

    def check_resuming(self) -> None:
        """A run that is killed after its checkpoint at half-way, and goes on, ends with the unbroken run's bits."""
        weights = self.model.get_state()["weights"]
        _require(bool(self._half_way), f"{self.steps} steps give no update after the checkpoint at half-way.")
        _require(_gap(self._half_way, weights) > 0, "The second half of the run changed no weight.")
        steps: list[int] = []
        resumed = self.learn("broken", callbacks=[lambda status: steps.append(status.steps)], resume=True)
        _require(min(steps, default=0) > self.steps // 2, "The resumed run did not begin where the first had stopped.")
        advice = "Keep all that lasts between updates in the agent, in run.rng, or in an object that run.track has."
        np.testing.assert_equal(resumed.get_state(), self.model.get_state(), f"The resumed run differs. {advice}")

    def check_repeating(self) -> None:
        """A run from the config.yaml that evaluates, and has no checkpoint at half-way, ends with the same bits."""
        advice = "Draw all random numbers from run.rng, and let neither predict nor get_state change anything."
        found = self.repeat("repeated").get_state()
        np.testing.assert_equal(found, self.model.get_state(), f"The repeated run differs. {advice}")

    def check_saving(self) -> None:
        self.model.save(self.folder / "model")
        loaded = Model.from_state(read_model(self.folder / "model"), *self._networks())
        self._check_same(loaded, "The loaded model")
        started = self.learn("untouched", total_timesteps=0, seed=1, load_path=self.folder / "model")
        _require(self._weight_gap(started) == 0, "load_path doesn't give the saved weights.")
        _require(not (self.folder / "untouched").exists(), "A run of no steps made its folder.")

    def check_copying(self) -> None:
        other = copy.deepcopy(self.model)
        self._check_same(other, "A copy")
        shared = set(map(id, other.weights.values())) & set(map(id, self.model.weights.values()))
        _require(not shared, "A copy shares weights with its original.")

    def check_seeds(self) -> None:
        """Another seed gives other weights if the start is random, and a second model leaves the first alone."""
        before = copy.deepcopy(self.model.get_state())
        first, second = (self.learn("untouched", total_timesteps=0, seed=seed).get_state() for seed in (1, 2))
        if self._has_random_start:
            _require(_gap(first["weights"], second["weights"]) > 0, "Two seeds give the same weights.")
        else:
            _require(_gap(first["weights"], second["weights"]) == 0, "Two seeds differ. Set has_random_start.")
        np.testing.assert_equal(self.model.get_state(), before, "Making a second model changed the first.")

    def check_warm_up(self) -> None:
        traces: Any = self.model and self._traces  # which the unbroken run fills
        _require(len(traces) > 3, f"{self.steps} steps give {len(traces)} updates. The checks need four or more.")
        message = "Functions are still being traced in the run's second half. Compile once, and keep shapes constant."
        _require(traces[len(traces) // 2] == traces[-1], message)

    def check_bad_options(self) -> None:
        for keywords in ({"no_such_option": 1}, {"total_timesteps": "many"}):
            try:
                self.learn("refused", **keywords)
            except UsageError:
                _require(not (self.folder / "refused").exists(), "A refused run made its folder.")
            else:
                raise AssertionError(f"{keywords} was accepted.")

    def check_help(self) -> None:
        silent = [name for name, option in options_of(self._learn).items() if not option.meaning]
        _require(not silent, f"The Args section of the docstring says nothing of {', '.join(silent)}.")

    def _watch(self, status: Any) -> None:
        """A copy of a live run's folder is what a kill would leave."""
        self._traces.append(trace_count())
        if not self._half_way and (checkpoints := checkpoints_in(self.folder / "unbroken")):
            self._half_way = checkpoints[0].read_model()["weights"]
            shutil.rmtree(self.folder / "broken", ignore_errors=True)
            shutil.copytree(self.folder / "unbroken", self.folder / "broken")

    def _networks(self) -> list[Any]:
        """Those that a file can't name."""
        given = (self._keywords.get(name) for name in ("network", "value_network"))
        return [None if isinstance(network, str) else network for network in given]

    def _weight_gap(self, other: Model) -> float:
        return _gap(other.get_state()["weights"], self.model.get_state()["weights"])

    def _check_same(self, other: Model, what: str) -> None:
        np.testing.assert_equal(other.get_state(), self.model.get_state(), f"{what} has another state.")
        with self.model.make_env() as env:
            for seed in range(8):
                obs, info = env.reset(seed=seed)
                mask = info.get("action_mask") if self.model.spec.masks_actions else None
                found, wanted = (model.predict(obs, action_mask=mask)[0] for model in (other, self.model))
                np.testing.assert_equal(found, wanted, err_msg=f"{what} acts otherwise.")


def _gap(first: dict[str, np.ndarray], second: dict[str, np.ndarray]) -> float:
    if first.keys() != second.keys():
        return math.inf
    return max(float(np.abs(first[name] - second[name]).max(initial=0)) for name in first)


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise AssertionError(message)
