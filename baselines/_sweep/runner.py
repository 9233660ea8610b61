"""Working through the jobs, a few at a time."""

import re
import signal
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from baselines._stop_signals import STOP_SIGNALS
from baselines._sweep.jobs import Job
from baselines._sweep.processes import Command
from baselines._sweep.records import OUTPUT_FILE, clear_for_attempt, mark_finished
from baselines._sweep.workers import Workers

if TYPE_CHECKING:
    from baselines._sweep.display import Display

_SECONDS_BETWEEN_LOOKS = 0.5
_STOPPED = [status for number in STOP_SIGNALS for status in (-number, 128 + number)]
_ERROR_LINE = re.compile(r"^(?:error: |(?=[\w.]*(?:Error|Exception)\b))(.+)", re.MULTILINE)


class JobsFailedError(RuntimeError):
    """Jobs have failed whose results are needed."""


class Runner:
    """Calls `train` with each job's flags, in a process of its own. `failures` has the causes, by the jobs' names."""

    def __init__(self, root: Path, workers: Workers, train: Command, display: "Display") -> None:
        self._root, self._workers, self._train, self._display = root, workers, train, display
        self._running: dict[str, Job] = {}
        self._output_starts: dict[str, int] = {}
        self._is_stopping = False
        self.finished = 0
        self.failures: dict[str, str] = {}

    def run(self, jobs: Iterable[Job], at_once: int, should_stop: Callable[[], bool]) -> None:
        """Once `should_stop`, the running jobs write checkpoints and no others start.

        A job is only taken from `jobs` when there is room for it, so it may depend on the results until then.
        """
        waiting = iter(jobs)
        while True:
            while len(self._running) < at_once and not should_stop() and (job := next(waiting, None)):
                self._start(job)
            if not self._running:
                return
            ended = self._workers.wait(_SECONDS_BETWEEN_LOOKS)
            if should_stop() and not self._is_stopping:
                self._is_stopping = True
                for name in self._running.keys() - ended.keys():
                    self._workers.ask_to_stop(name)
            for name, status in ended.items():
                self._conclude(self._running.pop(name), status)
            self._look()

    def _look(self) -> None:
        self._display.refresh()

    def _start(self, job: Job) -> None:
        folder = self._root / job.name
        self._display.started(job)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            clear_for_attempt(self._root, job)
            with open(folder / OUTPUT_FILE, "a", encoding="utf-8", errors="backslashreplace") as output:
                print(f"$ {job.command(self._root)}", file=output)
                self._output_starts[job.name] = output.tell()
            self._workers.start(job.name, self._train, job.arguments(self._root), folder / OUTPUT_FILE)
        except OSError as error:
            self._fail(job, f"It could not start: {error}")
        else:
            self._running[job.name] = job

    def _conclude(self, job: Job, status: int) -> None:
        if status in _STOPPED and self._is_stopping:
            self._display.ended(job, "stopped")
        elif status != 0:
            self._fail(job, self._cause(job, status))
        else:
            try:
                mark_finished(self._root, job)
            except OSError as error:
                self._fail(job, f"Its end could not be recorded: {error}")
            else:
                self.finished += 1
                self._display.ended(job, "finished", self._result(job))

    def _result(self, job: Job) -> str | None:
        """Words for a finished job, in place of its latest metrics."""
        return None

    def _cause(self, job: Job, status: int) -> str:
        return _cause(status, self._root / job.name / OUTPUT_FILE, self._output_starts[job.name])

    def _fail(self, job: Job, cause: str) -> None:
        self.failures[job.name] = cause
        self._display.ended(job, "failed", cause)


def _cause(status: int, output: Path, start: int) -> str:
    if status < 0 or status in _STOPPED:
        number = -status if status < 0 else status - 128
        hint = " The system does that when memory runs out, so try fewer --jobs." * (number == 9)
        return f"It was ended by signal {number} ({signal.strsignal(number)}).{hint}"
    try:
        with open(output, "rb") as file:
            file.seek(max(start, output.stat().st_size - 2**16))
            text = file.read().decode(errors="replace").strip()
    except OSError:
        text = ""
    if errors := _ERROR_LINE.findall(text):
        cause = errors[-1]
    else:
        cause = f"It ended with status {status}. " + text.rpartition("\n")[2]
    return "".join(filter(str.isprintable, cause)).strip()[:500]
