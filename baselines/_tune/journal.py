"""A study in its folder: what it is, and Optuna's journal of its trials."""

import contextlib
import json
import math
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

from baselines._errors import UsageError
from baselines._flag_values import guess_value
from baselines._logs.cells import to_cell, to_line
from baselines._storage.atomic import write_text
from baselines._tune.plan import START, Plan
from baselines._tune.space import Dimension

FORMAT_VERSION = 1
STUDY_FILE, JOURNAL_FILE, TABLE_FILE = "study.json", "journal.log", "trials.csv"
_NAME = "study"
_TRIALS_BEFORE_PRUNING = 5


def check_same_study(root: Path, description: Mapping[str, str]) -> None:
    """The file is only compared: no setting is taken from it."""
    if not (root / JOURNAL_FILE).exists():
        return
    try:
        record = json.loads((root / STUDY_FILE).read_bytes())
        is_newer, before = record["format_version"] > FORMAT_VERSION, dict(record["study"])
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        raise _damaged(root / STUDY_FILE) from None
    if is_newer:
        raise UsageError(
            f"{root / STUDY_FILE} has format version {record['format_version']}, and this release reads up to version "
            f"{FORMAT_VERSION}. Upgrade baselines."
        )
    if differences := [
        f"{name} was {before.get(name, 'not given')} and is now {description.get(name, 'not given')}"
        for name in {**before, **description}
        if before.get(name) != description.get(name)
    ]:
        raise UsageError(
            f"{root} holds another study: {'; '.join(differences)}. Set that back, or give another --log_path."
        )


def _damaged(path: Path) -> UsageError:
    return UsageError(f"{path} is missing or damaged. Restore it from a copy, or give another --log_path.")


@contextlib.contextmanager
def quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)


class Journal:
    """Its owner must hold the folder. A trial stays open until it has a result, however often it is interrupted."""

    def __init__(self, root: Path, plan: Plan, space: Mapping[str, Dimension], start: Mapping[str, str]) -> None:
        """`start` has the values that the searched options have in the first trial."""
        self._root, self._plan, self._space = root, plan, space
        record = {"format_version": FORMAT_VERSION, "study": plan.description(space)}
        write_text(root / STUDY_FILE, json.dumps(record, indent=2) + "\n")
        with open(root / JOURNAL_FILE, "ab+") as file:
            file.seek(0)
            file.truncate(file.read().rfind(b"\n") + 1)  # a line that a kill has cut short
        pruner = {
            "median": optuna.pruners.MedianPruner(_TRIALS_BEFORE_PRUNING, math.ceil(plan.evaluations / 3)),
            "halving": optuna.pruners.SuccessiveHalvingPruner(math.ceil(plan.evaluations / 5), 2),
            "none": optuna.pruners.NopPruner(),
        }[plan.pruner]
        try:
            lock: Any = _NoLock()
            self._storage = JournalStorage(JournalFileBackend(str(root / JOURNAL_FILE), lock))
            self._study = optuna.create_study(
                storage=self._storage, pruner=pruner, study_name=_NAME, direction="maximize", load_if_exists=True
            )
            for trial in self._trials():
                self.flags_of(trial.number)
        except (ValueError, LookupError, TypeError, AttributeError, AssertionError, RuntimeError):
            raise _damaged(root / JOURNAL_FILE) from None
        if not len(self):
            places = {name: space[name].place_of(text) for name, text in start.items() if name in space}
            known = {name: place for name, place in places.items() if place is not None}
            distributions = {name: space[name].distribution() for name in known}
            self._study.add_trial(
                optuna.trial.create_trial(state=TrialState.RUNNING, params=known, distributions=distributions)
            )

    def __len__(self) -> int:
        return len(self._trials())

    def finished(self) -> list[int]:
        return [trial.number for trial in self._trials() if trial.state.is_finished()]

    def flags_of(self, number: int) -> dict[str, str]:
        """Those that the search chooses. For the next number, they are drawn."""
        if number == START:
            return self._plan.start
        if number < len(self) and self._trials()[number].params.keys() == self._space.keys():
            trial: Any = optuna.trial.FixedTrial(self._trials()[number].params)
        else:
            # A seed for each trial, or a study that is started again would repeat its first draws.
            seed = int(np.random.SeedSequence([self._plan.seed, number]).generate_state(1)[0])
            # With groups, the start still counts where only some of its values lie in the space.
            self._study.sampler = (
                optuna.samplers.TPESampler(seed=seed, multivariate=True, group=True)
                if self._plan.sampler == "tpe"
                else optuna.samplers.RandomSampler(seed)
            )
            trial = self._open(number) if number < len(self) else self._study.ask()
        return {name: dimension.draw(trial, name) for name, dimension in self._space.items()}

    def prunes(self, number: int, scores: Mapping[int, float]) -> bool:
        """Note a trial's evaluations, and end it at the first that is too poor. So it is the same whenever we look."""
        noted = self._trials()[number].intermediate_values.keys()
        for stage in sorted(scores.keys() - noted):
            trial = self._open(number)
            trial.report(scores[stage], stage)
            if number != START and stage < self._plan.evaluations and trial.should_prune():
                self._study.tell(number, state=TrialState.PRUNED)
                return True
        return False

    def complete(self, number: int, score: float) -> None:
        """A trial that diverged has the score -inf, from which the sampler learns too."""
        self._study.tell(number, score)

    def ranking(self) -> dict[int, float]:
        """The scores of the trials that ran to their end, the best first. Of equals, that which learned sooner."""
        scored = {
            trial.number: (trial.value, np.mean([*trial.intermediate_values.values(), trial.value]))
            for trial in self._trials()
            if trial.state == TrialState.COMPLETE and math.isfinite(trial.value)
        }
        return {number: scored[number][0] for number in sorted(scored, key=scored.__getitem__, reverse=True)}

    def write_table(self) -> None:
        rows: list[list[Any]] = [["trial", "state", "score", *self._space]]
        for trial in self._trials():
            state = {TrialState.COMPLETE: "finished", TrialState.PRUNED: "pruned"}.get(trial.state, "unfinished")
            state = "diverged" if trial.value == -math.inf else state
            flags = self.flags_of(trial.number)
            values = [guess_value(flags[name]) if name in flags else None for name in self._space]
            rows.append([trial.number, state, trial.value if state == "finished" else None, *values])
        write_text(self._root / TABLE_FILE, "".join(to_line(map(to_cell, row)) for row in rows))

    def _trials(self) -> list[Any]:
        return self._study.get_trials(deepcopy=False)

    def _open(self, number: int) -> Any:
        study_id = self._storage.get_study_id_from_name(_NAME)
        return optuna.Trial(self._study, self._storage.get_trial_id_from_study_id_trial_number(study_id, number))


class _NoLock:
    """There is one writer, and a lock file that a kill has left would hold it up for half a minute."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass
