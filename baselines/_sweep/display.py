"""One view of all jobs: bars in a terminal, and plain lines anywhere else."""

import contextlib
import csv
import datetime
import math
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeRemainingColumn
from rich.table import Column

from baselines._logs.curves import PROGRESS_KEYS
from baselines._sweep.jobs import Job

_SECONDS_BETWEEN_LINES = 60


class Display:
    """Prints a line when a job starts or ends, and every minute one for each running job."""

    def __init__(self, root: Path, total: int, finished: int) -> None:
        self._root, self._total, self._ended = root, total, finished
        self._running: dict[str, tuple[Job, float]] = {}
        self._last_lines = time.monotonic()

    def started(self, job: Job) -> None:
        self._running[job.name] = job, time.monotonic()
        self._say("started", job.name)

    def ended(self, job: Job, how: str, cause: str | None = None) -> None:
        duration = datetime.timedelta(seconds=round(time.monotonic() - self._running.pop(job.name)[1]))
        self._ended += how != "stopped"
        self._say(how, f"{job.name} after {duration}  {cause or self._look_at(job)[1]}")

    def refresh(self) -> None:
        if time.monotonic() - self._last_lines >= _SECONDS_BETWEEN_LINES:
            self._last_lines = time.monotonic()
            for job, _ in self._running.values():
                self._say("running", f"{job.name}  {self._look_at(job)[1]}")

    def _look_at(self, job: Job) -> tuple[float, str]:
        """Its steps, and its figures in words."""
        steps, mean_return = latest_figures(self._root / job.name / "progress.csv")
        figures = [] if steps is None else [f"{steps:,.0f}{f'/{job.steps:,}' if job.steps else ''} steps"]
        figures += [] if mean_return is None else [f"return {mean_return:.4g}"]
        return steps or 0, "  ".join(figures)

    def _say(self, event: str, text: str) -> None:
        self._print(f"[{self._ended:>{len(str(self._total))}}/{self._total}] {event:<8} {text}".rstrip())

    def _print(self, line: str) -> None:
        with contextlib.suppress(OSError):  # Ctrl-C also ends a `tee`, and the jobs still need their checkpoints
            print(line, flush=True)


class _Bars(Display):
    """A bar for the sweep and one for each running job, below the lines of the jobs that have ended."""

    def __init__(self, root: Path, total: int, finished: int, progress: Progress) -> None:
        super().__init__(root, total, finished)
        self._progress, self._bars = progress, dict[str, TaskID]()
        self._overall = progress.add_task("all jobs", total=total, completed=finished, figures="")

    def started(self, job: Job) -> None:
        self._running[job.name] = job, time.monotonic()
        steps, figures = self._look_at(job)
        self._bars[job.name] = self._progress.add_task(job.name, total=job.steps, completed=int(steps), figures=figures)

    def ended(self, job: Job, how: str, cause: str | None = None) -> None:
        self._progress.remove_task(self._bars.pop(job.name))
        super().ended(job, how, cause)

    def refresh(self) -> None:
        done = float(self._ended)
        for job, _ in self._running.values():
            steps, figures = self._look_at(job)
            self._progress.update(self._bars[job.name], completed=steps, figures=figures)
            done += min(steps / job.steps, 1) if job.steps else 0
        self._progress.update(self._overall, completed=done, figures=f"{self._ended}/{self._total} jobs")
        with contextlib.suppress(OSError):  # the terminal may be gone, and the jobs still need their checkpoints
            self._progress.refresh()

    def _print(self, line: str) -> None:
        with contextlib.suppress(OSError):
            self._progress.console.out(line, highlight=False)


@contextlib.contextmanager
def showing(root: Path, total: int, finished: int) -> Iterator[Display]:
    console = Console()
    if not (sys.stdout.isatty() and console.is_interactive):
        yield Display(root, total, finished)
        return
    name = Column(no_wrap=True, overflow="ellipsis", max_width=max(20, console.width - 58))
    with Progress(
        TextColumn("{task.description}", markup=False, table_column=name),
        BarColumn(None),
        TextColumn("{task.fields[figures]}", markup=False),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        speed_estimate_period=600,
        # Jobs are forked from this process, so it can have no drawing thread and no stand-ins for its streams.
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as progress:
        yield _Bars(root, total, finished, progress)


def latest_figures(path: Path) -> tuple[float | None, float | None]:
    """The steps and the mean return in the last whole row of a progress file, which may be long and growing."""
    try:
        with open(path, "rb") as file:
            header = file.readline()
            file.seek(max(len(header), path.stat().st_size - 2**14))
            last = file.read().split(b"\n")[-2]
        row = dict(zip(*csv.reader([header.decode(), last.decode()]), strict=True))
    except (OSError, IndexError, ValueError, csv.Error):
        return None, None
    return _first_number(row, PROGRESS_KEYS["timesteps"]), _first_number(row, PROGRESS_KEYS["return"])


def _first_number(row: dict[str, str], keys: Sequence[str]) -> float | None:
    for key in keys:
        with contextlib.suppress(KeyError, ValueError):
            if math.isfinite(number := float(row[key])):
                return number
    return None
