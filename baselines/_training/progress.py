"""How far a run has come, and how fast: its clock and its progress bar."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator

from baselines import logger
from baselines._mpi.launcher import writes_to_terminal
from baselines._training.notebook import is_notebook, notebook_bar


class Clock:
    def start(self, steps: int, elapsed: float) -> None:
        self._origin = time.perf_counter() - elapsed
        self.note_log(steps)

    @property
    def elapsed(self) -> float:
        """Seconds of training, without those between a stop and its resume."""
        return time.perf_counter() - self._origin

    def note_log(self, steps: int) -> None:
        self._logged_steps, self._logged_time = steps, self.elapsed

    def speed(self, steps: int) -> int:
        """Steps a second since the last log row."""
        return int((steps - self._logged_steps) / max(self.elapsed - self._logged_time, 1e-9))


def consoles() -> list[logger.HumanOutputFormat]:
    """The current logger's outputs to the standard output."""
    outputs = logger.get_current().output_formats
    return [output for output in outputs if isinstance(output, logger.HumanOutputFormat) and output._is_console]


def wants_bar(chosen: bool | None) -> bool:
    return writes_to_terminal() or is_notebook() if chosen is None else chosen


@contextlib.contextmanager
def progress_bar(title: str, done: int, total: int | None) -> Iterator[Callable[[int, float], None]]:
    """Gives a function of (steps, mean return). Meanwhile the logger's tables go to its files alone."""
    silenced = consoles()
    with (notebook_bar if is_notebook() else _terminal_bar)(title, done, total) as show:
        try:
            for console in silenced:
                console._shows_tables = False
            yield show
        finally:
            for console in silenced:
                console._shows_tables = True


@contextlib.contextmanager
def _terminal_bar(title: str, done: int, total: int | None) -> Iterator[Callable[[int, float], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, Task, TextColumn, TimeRemainingColumn
    from rich.text import Text

    class MetricsColumn(TextColumn):
        def render(self, task: Task) -> Text:
            mean_return, speed = task.fields["mean_return"], task.finished_speed or task.speed
            shown_return = "-" if math.isnan(mean_return) else f"{mean_return:.4g}"
            shown_speed = "-" if speed is None else f"{speed:,.0f}"
            of_total = "" if total is None else f"/{total:,}"
            return Text(f"{task.completed:,.0f}{of_total}  return {shown_return}  {shown_speed} steps/s")

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(None),
        MetricsColumn(""),
        TimeRemainingColumn(),
    )
    # A drawing holds the interpreter lock for about a millisecond, so the rate is kept low.
    bar = Progress(*columns, console=Console(), refresh_per_second=4)
    task = bar.add_task(title, total=total, completed=done, mean_return=math.nan)
    bar.start()
    try:
        yield lambda steps, mean_return: bar.update(task, completed=steps, mean_return=mean_return)
    finally:
        with contextlib.suppress(OSError):  # the terminal may be gone
            bar.stop()
