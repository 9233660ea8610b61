"""One view of all jobs: bars in a terminal, and plain lines anywhere else."""

import contextlib
import csv
import datetime
import math
import sys
import time
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeRemainingColumn
from rich.table import Column

from baselines._logs.cells import from_cell
from baselines._logs.tables import PROGRESS_KEYS
from baselines._sweep.jobs import Job

_SECONDS_BETWEEN_LINES = 60


class Display:
    """A line for each job that ends. Below them a terminal has a bar for the sweep and one for each running job.

    Elsewhere a job also gets a line when it starts, and one a minute while it runs.
    """

    def __init__(self, root: Path, total: int, finished: int) -> None:
        self._root, self._total, self._ended = root, total, finished
        self._running: dict[str, tuple[Job, float, TaskID]] = {}
        self._last_lines = time.monotonic()
        console = Console()
        self._has_bars = sys.stdout.isatty() and console.is_interactive
        name = Column(no_wrap=True, overflow="ellipsis", max_width=max(20, console.width - 58))
        self._bars = Progress(
            TextColumn("{task.description}", markup=False, table_column=name),
            BarColumn(None),
            TextColumn("{task.fields[text]}", markup=False),
            TimeRemainingColumn(),
            console=console,
            disable=not self._has_bars,
            transient=True,
            speed_estimate_period=600,
            # Jobs are forked from this process, so it can have no drawing thread and no stand-ins for its streams.
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._overall = self._bars.add_task("all jobs", total=total, completed=finished, text="")

    def __enter__(self) -> "Display":
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._has_bars:
            self._bars.stop()

    def started(self, job: Job) -> None:
        steps, text = self._look_at(job)
        bar = self._bars.add_task(job.name, total=job.steps, completed=int(steps), text=text)
        self._running[job.name] = job, time.monotonic(), bar
        if not self._has_bars:
            self._say("started", job.name)

    def ended(self, job: Job, how: str, cause: str | None = None) -> None:
        _, start, bar = self._running.pop(job.name)
        self._bars.remove_task(bar)
        self._ended += how != "stopped"
        duration = datetime.timedelta(seconds=round(time.monotonic() - start))
        self._say(how, f"{job.name} after {duration}  {cause or self._look_at(job)[1]}")

    def refresh(self) -> None:
        if not self._has_bars and time.monotonic() - self._last_lines < _SECONDS_BETWEEN_LINES:
            return
        self._last_lines, done = time.monotonic(), float(self._ended)
        for job, _, bar in self._running.values():
            steps, text = self._look_at(job)
            self._bars.update(bar, completed=steps, text=text)
            done += min(steps / job.steps, 1) if job.steps else 0
            if not self._has_bars:
                self._say("running", f"{job.name}  {text}")
        self._bars.update(self._overall, completed=done, text=f"{self._ended}/{self._total} jobs")
        with contextlib.suppress(OSError):  # the terminal may be gone, and the jobs still need their checkpoints
            self._bars.refresh()

    def _look_at(self, job: Job) -> tuple[float, str]:
        """Its steps, and its metrics in words."""
        steps, mean_return = latest_metrics(self._root / job.name / "progress.csv")
        parts = [] if steps is None else [f"{steps:,.0f}{f'/{job.steps:,}' if job.steps else ''} steps"]
        parts += [] if mean_return is None else [f"return {mean_return:.4g}"]
        return steps or 0, "  ".join(parts)

    def _say(self, event: str, text: str) -> None:
        line = f"[{self._ended:>{len(str(self._total))}}/{self._total}] {event:<8} {text}".rstrip()
        with contextlib.suppress(OSError):  # Ctrl-C also ends a `tee`
            if self._has_bars:
                self._bars.console.out(line, highlight=False)
            else:
                print(line, flush=True)


def latest_metrics(path: Path) -> tuple[float | None, float | None]:
    """The steps and the mean return in the last whole row of a progress file, which may be long and growing."""
    try:
        with open(path, "rb") as file:
            header = file.readline()
            file.seek(max(len(header), path.stat().st_size - 2**14))
            last = file.read().split(b"\n")[-2]
        names, cells = csv.reader([header.decode(), last.decode()])
        row = dict(zip(names, map(from_cell, cells), strict=True))
    except (OSError, IndexError, ValueError, csv.Error):
        return None, None

    def first_number(kind: str) -> float | None:
        values = map(row.get, PROGRESS_KEYS[kind])
        return next((value for value in values if isinstance(value, int | float) and math.isfinite(value)), None)

    return first_number("timesteps"), first_number("return")
