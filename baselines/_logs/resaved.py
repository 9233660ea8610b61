"""A log that another program may have saved again, as the lines that we would have written."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from baselines._logs.cells import from_cell, mark_text, to_comment, to_json, to_line
from baselines._logs.files import is_monitor_file
from baselines._logs.tables import (
    MONITOR_COLUMNS,
    PROGRESS_KEYS,
    CsvFile,
    monitor_columns,
    parse_comment,
    read_json_lines,
)


@dataclass
class Lines:
    comment: str
    names: str
    rows: list[str]
    clock: list[object]
    """Each row's steps or, in a monitor file, its time."""
    is_monitor: bool = False
    is_ended: bool = True

    def text(self) -> str:
        return self.comment + self.names + "".join(self.rows)

    def keep_earliest(self, line_count: int, steps: float) -> None:
        """Keep the rows that were written first: those of that many lines, and none from after `steps`."""
        room = line_count - (self.comment + self.names).count("\n")
        clock, kept = _filled(self.clock), []
        for index in self._order_of_writing(clock, room):
            if room <= 0:
                break
            if not isinstance(self.clock[index], str):  # such as a row of units, which was never counted
                room -= self.rows[index].count("\n")
            kept.append(index)
        while kept and not self.is_monitor and clock[kept[-1]] > steps:  # they moved up as others were deleted
            kept.pop()
        self.rows, self.clock = [self.rows[index] for index in kept], [self.clock[index] for index in kept]

    def _order_of_writing(self, clock: np.ndarray, room: int) -> list[int]:
        may_be_torn = len(clock) > room and (room > 1 or not self.is_ended)
        only_the_last_falls = (clock[1:-1] >= clock[:-2]).all()
        steps_repeat = not self.is_monitor and len(set(clock)) < len(clock)  # one logger can serve several runs
        if (may_be_torn and only_the_last_falls) or steps_repeat:
            return list(range(len(clock)))
        return np.argsort(clock, kind="stable").tolist()


def read_lines(path: Path) -> Lines:
    """Raises `UsageError` for a file that can't be read. A last row stays, however it looks."""
    if path.suffix == ".json":
        objects = read_json_lines(path)
        key = next((key for key in PROGRESS_KEYS["timesteps"] if any(key in row for row in objects)), "")
        return Lines("", "", [to_json(row) + "\n" for row in objects], [row.get(key) for row in objects])
    is_monitor = is_monitor_file(path)
    file = CsvFile(path, MONITOR_COLUMNS if is_monitor else ())
    if not file.names:
        return Lines("", "", [], [])
    places, comment = {name: place for place, name in enumerate(file.names)}, ""
    if is_monitor:
        places = dict(zip(MONITOR_COLUMNS, map(places.pop, monitor_columns(path, places)), strict=True)) | places
        comments = (line for line in file.preamble.splitlines() if "#" in line)
        comment = "".join(to_comment(parse_comment(line) or line.lstrip('"')) for line in comments)
    time = next((places[key] for key in (["t"] if is_monitor else PROGRESS_KEYS["timesteps"]) if key in places), None)
    rows = file.rows(drops_cut_row=False).values()
    lines = [to_line(row[place] for place in places.values()) for row in rows]
    clock = [None if time is None else from_cell(row[time]) for row in rows]
    return Lines(comment, to_line(map(mark_text, places)), lines, clock, is_monitor, file.is_ended)


def _filled(clock: list[object]) -> np.ndarray:
    """A row that gives no number stays with the one above it."""
    numbers = [-math.inf]
    for value in clock:
        numbers.append(value if isinstance(value, int | float) and value == value else numbers[-1])
    return np.array(numbers[1:], float)
