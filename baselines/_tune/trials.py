"""Running a study's jobs: their scores, pruning, and clearing away what is no longer needed."""

import csv
import math
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from baselines._logs.cells import from_cell
from baselines._logs.tables import PROGRESS_KEYS
from baselines._storage.run_folder import CHECKPOINTS
from baselines._sweep import records
from baselines._sweep.display import Display
from baselines._sweep.jobs import Job
from baselines._sweep.processes import Command
from baselines._sweep.runner import Runner
from baselines._sweep.workers import Workers
from baselines._tune.plan import Plan

if TYPE_CHECKING:  # it imports Optuna, which is an extra
    from baselines._tune.journal import Journal

DIVERGED = 86
"""The exit status of a job that met a NaN or an infinity."""
_DIVERGED_FILE = "diverged.txt"
_FAILURES_TO_GIVE_UP = 5


def evaluations_in(folder: Path) -> dict[int, float]:
    """The mean returns by step, from the whole rows of a log that may be growing."""
    scores = {}
    try:
        text = (folder / "progress.csv").read_text(encoding="utf-8-sig", errors="replace")
        for row in csv.DictReader(text[: text.rfind("\n") + 1].splitlines(keepends=True)):
            if row.get("eval_eprewmean"):
                steps = next(row[key] for key in PROGRESS_KEYS["timesteps"] if row.get(key))
                score = float(from_cell(row["eval_eprewmean"]))
                scores[int(float(steps))] = score if math.isfinite(score) else -math.inf
    except (OSError, ValueError, StopIteration, csv.Error):
        return {}
    return scores


def score_of(root: Path, job: Job) -> float | None:
    """Its last evaluation, -inf if it diverged, or None if it has yet to end."""
    if (root / job.name / _DIVERGED_FILE).exists():
        return -math.inf
    scores = evaluations_in(root / job.name) if records.is_finished(root, job) else {}
    return scores[max(scores)] if scores else None


def drop_checkpoints(root: Path, job: Job) -> None:
    """They hold the replay, and a job that has its result is never resumed."""
    shutil.rmtree(root / job.name / CHECKPOINTS, ignore_errors=True)


class ScoringRunner(Runner):
    """To diverge is a result, and no failure."""

    def _conclude(self, job: Job, status: int) -> None:
        if status == DIVERGED:
            (self._root / job.name / _DIVERGED_FILE).write_text(self._cause(job, status) + "\n", encoding="utf-8")
            self._display.ended(job, "diverged", self._cause(job, status))
        elif status == 0 and score_of(self._root, job) is None and not evaluations_in(self._root / job.name):
            self._fail(job, "It logged no evaluation in progress.csv, and so has no score.")
        else:
            super()._conclude(job, status)
        if score_of(self._root, job) is not None:
            drop_checkpoints(self._root, job)

    def _result(self, job: Job) -> str | None:
        score = score_of(self._root, job)
        return None if score is None else f"score {score:.4g}"


class TrialRunner(ScoringRunner):
    def __init__(
        self, root: Path, workers: Workers, train: Command, display: Display, plan: Plan, journal: "Journal"
    ) -> None:
        super().__init__(root, workers, train, display)
        self._plan, self._journal = plan, journal
        self._numbers: dict[str, int] = {}
        self._pruned: set[str] = set()
        self._log_sizes: dict[str, int] = {}

    def jobs(self) -> Iterator[Job]:
        """The trials that were left open, and then new ones."""
        finished = set(self._journal.finished())
        for number in range(self._plan.trials):
            if len(self.failures) >= _FAILURES_TO_GIVE_UP and not self._journal.finished():
                return
            job = self._plan.trial_job(number, self._journal.flags_of(number))
            self._numbers[job.name] = number
            if number in finished:
                drop_checkpoints(self._root, job)
            elif score_of(self._root, job) is not None:  # it ended just before the study was killed
                self._display.started(job)
                self._conclude(job, 0)
            else:
                records.check_can_go_on(self._root, job)
                yield job

    def _look(self) -> None:
        for job in self._running.values():
            try:
                size = (self._root / job.name / "progress.csv").stat().st_size
            except OSError:
                continue
            if job.name not in self._pruned and size != self._log_sizes.get(job.name):
                self._log_sizes[job.name] = size
                if self._prunes(job):
                    self._workers.ask_to_stop(job.name)
        super()._look()

    def _prunes(self, job: Job) -> bool:
        stages: dict[int, float] = {}
        for steps, score in evaluations_in(self._root / job.name).items():
            stages.setdefault(steps // self._plan.eval_interval, score)
        if self._journal.prunes(self._numbers[job.name], stages):
            self._pruned.add(job.name)
        return job.name in self._pruned

    def _conclude(self, job: Job, status: int) -> None:
        if job.name in self._pruned or self._prunes(job):
            self._display.ended(job, "pruned")
            drop_checkpoints(self._root, job)
            return
        super()._conclude(job, status)
        if (score := score_of(self._root, job)) is not None:
            self._journal.complete(self._numbers[job.name], score)
