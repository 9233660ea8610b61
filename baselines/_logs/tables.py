"""The text of monitor and progress files as rows: UTF-8 with commas and decimal points, or one JSON object a line.

A file in another form is refused, never guessed at. A damaged row is left out with a warning.
"""

import contextlib
import csv
import io
import itertools
import json
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from baselines._arguments import PathLike
from baselines._errors import UsageError
from baselines._logs.cells import cells_of_any_length, from_cell, unmark_text
from baselines._logs.files import read_text, warn

MONITOR_COLUMNS = ("r", "l", "t")
# What the algorithms, and Stable-Baselines3, call these in their progress files. The first name is the one
# that all algorithms share, which older logs lack.
PROGRESS_KEYS = {
    "return": (
        *("run/return", "eprewmean", "EpRewMean", "mean 100 episode reward", "mean_episode_reward"),
        *("rollout/return_history", "rollout/ep_rew_mean"),
    ),
    "length": ("eplenmean", "EpLenMean", "mean_episode_length", "rollout/episode_steps", "rollout/ep_len_mean"),
    "timesteps": (
        *("run/steps", "misc/total_timesteps", "total_timesteps", "TimestepsSoFar"),
        *("total/steps", "steps", "time/total_timesteps"),
    ),
    "episodes": ("episodes", "EpisodesSoFar", "total/episodes", "time/episodes"),
    "hours": ("run/seconds", "misc/time_elapsed", "TimeElapsed", "total/duration", "time/time_elapsed"),
    "success_rate": ("run/success_rate", "train/success_rate", "rollout/success_rate"),
    "eval_success_rate": ("test/success_rate", "eval/success_rate"),
}

_MOST_TITLE_ROWS = 20
_SAVE_AGAIN = "Save it as CSV with commas between the cells, decimal points and no thousands separators."
_LOCAL_NUMBER = re.compile(r"[-+\u2212]?\d[\d.]*(,\d+|[\s']\d{3})+(\.\d+)?([eE][-+]?\d+)? *")


class CsvFile:
    """A table, below any title or comment. Rows are numbered as a spreadsheet shows them.

    Its column names are in the first row that has the `expected` ones, or else the most names.
    """

    def __init__(self, path: PathLike, expected: Collection[str] = ()) -> None:
        self.path, text = path, read_text(path)
        source, head, starts = io.StringIO(text, newline=""), [], [0]
        with cells_of_any_length():
            for row in itertools.islice(csv.reader(source), _MOST_TITLE_ROWS + 1):
                head.append(row)
                starts.append(source.tell())
        # A monitor's comment is never the row of names, even while no other follows it.
        places = [place for place, row in enumerate(head) if "".join(row).strip() and not re.match(r"# ?\{", row[0])]
        place = max(places, key=lambda place: _rank_as_header(head[place], expected), default=len(head))
        end = starts[min(place + 1, len(head))]
        self.preamble, header, self.body = text[: starts[place]], text[starts[place] : end], text[end:]
        self.header_row = place + 1
        self.is_ended = text.rstrip(" ").endswith(("\n", "\r"))

        # With another separator, a title can pass for the name of the only column.
        self._check_separator(header if re.search(r",\S", header) else text[starts[place] : starts[-1]])
        for number, row in enumerate(head[: place + 1], 1):
            if 2 * len(_names_in(row)) < sum(bool(cell.strip()) for cell in row):
                raise self._bad_header(number, "holds numbers, not column names")
        self.names = self._column_names(next(iter(self._split(header, self.header_row)), []))

    def rows(self, drops_cut_row: bool = True) -> dict[int, list[str]]:
        """By number, each with a cell for each column."""
        first, width = self.header_row + 1, len(self.names)
        rows = {number: row for number, row in enumerate(self._split(self.body, first), first) if "".join(row).strip()}
        if rows and drops_cut_row:
            self._drop_cut_row(rows)
        # Excel adds empty cells to the end of some rows, and drops them from others.
        misfits = {number: row for number, row in rows.items() if len(row) != width}
        long = [number for number, row in misfits.items() if "".join(row[width:]).strip()]
        if 2 * len(long) > len(rows):
            raise UsageError(
                f"{self.path}, row {long[0]} has {len(rows[long[0]])} cells, but row {self.header_row} names {width}. "
                "Name each column, write decimals with a point, and quote text that holds a comma."
            )
        if long:
            warn(f"{self.path}, {name_rows(long)}: more cells than there are columns, so left out.")
        if short := [number for number, row in misfits.items() if len(row) < width]:
            warn(f"{self.path}, {name_rows(short)}: fewer cells than there are columns, so the last are read as empty.")
        for number in long:
            del rows[number], misfits[number]
        rows |= {number: (row + [""] * width)[:width] for number, row in misfits.items()}
        if re.search(r"""["']|[^\S\r\n]""", self.body):  # or no cell can hold a comma or a space
            self._check_numbers(rows)
        return rows

    def _split(self, text: str, first_row: int) -> list[list[str]]:
        source, rows = io.StringIO(text, newline=""), list[list[str]]()
        with cells_of_any_length():
            try:
                rows.extend(csv.reader(source, skipinitialspace=True, strict=True))
            except csv.Error as error:
                place = f"{self.path}, row {first_row + len(rows)}"
                if source.read():
                    raise UsageError(f"{place} has a stray quotation mark ({error}). Mend or delete the row.") from None
                warn(f"{place}: half-written (a quotation mark is never closed), so left out with all that follows.")
                self.is_ended = True
        return rows

    def _check_separator(self, text: str) -> None:
        if other := re.search("[;\t]", re.sub(r'"[^"]*"?', "", text)):
            name = "semicolons" if other[0] == ";" else "tabs"
            raise UsageError(f"{self.path} has {name} between its cells. {_SAVE_AGAIN}")

    def _check_numbers(self, rows: dict[int, list[str]]) -> None:
        for number, row in rows.items():
            if cell := next(filter(_LOCAL_NUMBER.fullmatch, row), None):
                cause = "has a decimal comma or thousands separators"
                raise UsageError(f"{self.path}, row {number}: {cell!r} {cause}. {_SAVE_AGAIN}")

    def _column_names(self, header: list[str]) -> list[str]:
        while header and not header[-1].strip():
            header.pop()
        if header and not header[0].strip():  # pandas saves its index as a first column without a name
            header[0] = "Unnamed: 0"
        if not all(map(str.strip, header)):
            raise self._bad_header(self.header_row, "leaves a column without a name")
        names = [unmark_text(cell) for cell in header]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise self._bad_header(self.header_row, f"names two columns {repeated[0]!r}")
        return names

    def _bad_header(self, number: int, cause: str) -> UsageError:
        return UsageError(f"{self.path}, row {number} {cause}. Start the table with a row that names each column once.")

    def _drop_cut_row(self, rows: dict[int, list[str]]) -> None:
        number, width = next(reversed(rows)), len(self.names)
        if len(rows[number]) >= width and self.is_ended:
            return
        if len(rows[number]) < width or _ends_early([row[width - 1] for row in rows.values() if len(row) >= width]):
            del rows[number]
            warn(f"{self.path}, row {number}: half-written, so left out.")
        else:  # editors also save files without a last line end
            warn(f"{self.path}, row {number}: kept, but it has no line end, so its last value may be cut short.")


def read_json_lines(path: PathLike) -> list[dict[str, Any]]:
    rows, damaged = [], []
    for number, line in enumerate(io.StringIO(read_text(path), newline=None), 1):
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            row = None
        if isinstance(row, dict):
            rows.append(row)
        elif line.strip():
            damaged.append(number)
    if len(damaged) > max(len(rows), 1):
        raise UsageError(f"{path}, line {damaged[0]} is no JSON object. A log has one whole object on each line.")
    if damaged:
        warn(f"{path}, {name_rows(damaged)}: half-written or damaged, so left out.")
    return rows


def parse_comment(line: str) -> dict[str, Any]:
    """The JSON object after a #, which a spreadsheet may have split at its commas and quoted. Empty if it has none."""
    for text in (line, ",".join(next(csv.reader([line]), []))):
        with contextlib.suppress(ValueError, RecursionError):
            header, _ = json.JSONDecoder().raw_decode(text.lstrip("# "))
            if isinstance(header, dict):
                return header
    return {}


def find_column(columns: Collection[str], name: str) -> str | None:
    """The column called `name`, or else the only one that differs from it in letter case alone."""
    alike = [name] if name in columns else [column for column in columns if column.lower() == name.lower()]
    return alike[0] if len(alike) == 1 else None


def monitor_columns(path: PathLike, columns: Collection[str]) -> list[str]:
    """The file's spellings of r, l and t."""
    found = {name: find_column(columns, name) for name in MONITOR_COLUMNS}
    if missing := [name for name, column in found.items() if column is None]:
        raise UsageError(
            f"{path} has no column {missing[0]!r}, only {list(columns)[:8]}. "
            "A monitor file's table starts with the column names r, l and t."
        )
    return list(filter(None, found.values()))


def name_rows(numbers: Sequence[int]) -> str:
    return f"row {numbers[0]}" + (f" and {len(numbers) - 1:,} more" if len(numbers) > 1 else "")


def _names_in(row: list[str]) -> list[str]:
    return [cell for cell in row if isinstance(from_cell(cell), str)]


def _rank_as_header(row: list[str], expected: Collection[str]) -> tuple[bool, int, int]:
    names = _names_in(row)
    has_expected = {name.strip().lower() for name in names}.issuperset(expected)
    return has_expected, sum(not name.startswith(" ") for name in names), len(names)  # prose has spaces after commas


def _ends_early(cells: list[str]) -> bool:
    """Whether a column's last cell is a number's first part: no number yet, or a fall after nothing but rises."""
    if len(cells) < 2:
        return not cells[-1]
    *above, last = map(from_cell, cells)
    if not all(isinstance(value, int | float) for value in above) or len(cells[-1]) >= len(cells[-2]):
        return False
    if isinstance(last, str) or not cells[-1] or cells[-1].endswith("."):
        return True
    return isinstance(last, int | float) and len(above) > 1 and above == sorted(above) and last < above[-1]
