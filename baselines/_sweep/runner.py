"""Working through the jobs, a few at a time."""

import collections
import os
import re
import signal
from collections.abc import Callable, Sequence
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any, NamedTuple

from baselines._stop_signals import POLITE_STOP, STOP_SIGNALS
from baselines._sweep.display import Display
from baselines._sweep.jobs import Job
from baselines._sweep.processes import Command, start_process
from baselines._sweep.records import OUTPUT_FILE, clear_for_attempt, mark_finished

_SECONDS_BETWEEN_LOOKS = 0.5
_STOPPED = [status for number in STOP_SIGNALS for status in (-number, 128 + number)]
_ERROR_LINE = re.compile(r"^(?:error: |(?=[\w.]*(?:Error|Exception)\b))(.+)", re.MULTILINE)


class _Attempt(NamedTuple):
    job: Job
    process: Any
    output_start: int


class Runner:
    """Calls `train` with each job's flags, in a process of its own. `failures` has the causes, by the jobs' names."""

    def __init__(self, root: Path, context: Any, train: Command, display: Display) -> None:
        self._root, self._context, self._train, self._display = root, context, train, display
        self._running: list[_Attempt] = []
        self._is_stopping = False
        self.finished = 0
        self.failures: dict[str, str] = {}

    def run(self, jobs: Sequence[Job], at_once: int, should_stop: Callable[[], bool]) -> None:
        """Once `should_stop`, the running jobs write checkpoints and no others start. An exception kills them."""
        waiting = collections.deque(jobs)
        try:
            while self._running or (waiting and not should_stop()):
                while waiting and len(self._running) < at_once and not should_stop():
                    self._start(waiting.popleft())
                if self._running:
                    wait([attempt.process.sentinel for attempt in self._running], _SECONDS_BETWEEN_LOOKS)
                if should_stop() and not self._is_stopping:
                    self._is_stopping = True
                    for attempt in self._running:
                        if attempt.process.is_alive():
                            os.kill(attempt.process.pid, POLITE_STOP)
                for attempt in [attempt for attempt in self._running if not attempt.process.is_alive()]:
                    self._running.remove(attempt)
                    self._conclude(attempt)
                self._display.refresh()
        finally:
            for attempt in self._running:
                attempt.process.kill()
                attempt.process.join()

    def _start(self, job: Job) -> None:
        folder = self._root / job.name
        self._display.started(job)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            clear_for_attempt(self._root, job)
            with open(folder / OUTPUT_FILE, "a", encoding="utf-8", errors="backslashreplace") as output:
                print(f"$ {job.command(self._root)}", file=output)
                start = output.tell()
            process = start_process(self._context, self._train, job.arguments(self._root), folder / OUTPUT_FILE)
        except OSError as error:
            self._fail(job, f"It could not start: {error}")
        else:
            self._running.append(_Attempt(job, process, start))

    def _conclude(self, attempt: _Attempt) -> None:
        job, status = attempt.job, attempt.process.exitcode
        attempt.process.close()
        if status in _STOPPED and self._is_stopping:
            self._display.ended(job, "stopped")
        elif status != 0:
            self._fail(job, _cause(status, self._root / job.name / OUTPUT_FILE, attempt.output_start))
        else:
            try:
                mark_finished(self._root, job)
            except OSError as error:
                self._fail(job, f"Its end could not be recorded: {error}")
            else:
                self.finished += 1
                self._display.ended(job, "finished")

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
