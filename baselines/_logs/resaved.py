"""A log that another program may have saved again, as the lines that we would have written."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from baselines._errors import UsageError
from baselines._logs.cells import from_cell, mark_text, to_comment, to_json, to_line
from baselines._logs.curves import PROGRESS_KEYS
from baselines._logs.episodes import parse_comment
from baselines._logs.files import read_text
from baselines._logs.tables import read_csv_cells, read_json_lines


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
    """Raises `UsageError` where the file is ambiguous."""
    if path.suffix == ".json":
        rows = read_json_lines(path)
        key = next((key for key in PROGRESS_KEYS["timesteps"] if any(key in row for row in rows)), "")
        return Lines("", "", [to_json(row) + "\n" for row in rows], [row.get(key) for row in rows])
    is_monitor = path.name.endswith("monitor.csv")
    preamble, names, columns = read_csv_cells(path, any_comment=is_monitor)
    table = dict(zip(names, columns, strict=True))
    if is_monitor and names:
        own = {name.lower(): name for name in sorted(names) if name.lower() in ("r", "l", "t")}
        if missing := [key for key in "rlt" if key not in own]:
            raise UsageError(f"{path} has no column {missing[0]!r}. A monitor file's table starts with r, l and t.")
        table = {key: table.pop(own[key]) for key in "rlt"} | table
    key = "t" if is_monitor else next((key for key in PROGRESS_KEYS["timesteps"] if key in table), "")
    lines = [to_line(row) for row in zip(*table.values(), strict=True)]
    return Lines(
        "".join(map(_comment_line, preamble.splitlines())) if is_monitor and names else "",
        to_line(map(mark_text, table)) if names else "",
        lines,
        [from_cell(cell) for cell in table.get(key, [""] * len(lines))],
        is_monitor,
        read_text(path).endswith(("\n", "\r")),
    )


def _comment_line(line: str) -> str:
    if "#" not in line:
        return ""
    return to_comment(parse_comment(line) or line.lstrip('"'))


def _filled(clock: list[object]) -> np.ndarray:
    """A row that gives no number stays with the one above it."""
    numbers = [-math.inf]
    for value in clock:
        numbers.append(value if isinstance(value, int | float) and value == value else numbers[-1])
    return np.array(numbers[1:], float)
