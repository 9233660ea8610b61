"""The one reader of monitor and progress files, also of those that went through Windows or a spreadsheet."""

import contextlib
import csv
import io
import json
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from baselines._arguments import PathLike
from baselines._errors import UsageError
from baselines._logs.cells import cells_of_any_length, from_cell, mark_text, unmark_text
from baselines._logs.decimals import with_decimal_points
from baselines._logs.files import read_text, warn

_DELIMITERS = ",;\t"
# Blank rows, Excel's separator hint, and comments. A progress key may start with #, but not with `# {`.
_PREAMBLE = r'(?:(?:[ \t,;"]*|sep=[,;\t]|"?{comment}[^\r\n]*)(?:\r\n?|\n|\Z))*+'
_FIRST_RECORD = re.compile(r'(?:"[^"]*"|[^"\r\n])*')
_DECORATED_NUMBER = re.compile(r"\W?[\d.,]+(e[-+]\d+)?[-)%]?")


class Table(NamedTuple):
    frame: pd.DataFrame
    """Its index is each row's number in the file, as a spreadsheet shows it."""
    comment: str
    """The line above the table that holds JSON, if there is one."""


def read_csv_table(path: PathLike, any_comment: bool = False) -> Table:
    """Raises `UsageError` where the file is ambiguous, and warns of each part that it leaves out."""
    preamble, body, delimiter, header_row = _find_table(path, any_comment)
    comment = next((line for line in preamble.splitlines() if "{" in line), "")
    if delimiter == "," and (frame := _read_plain_numbers(path, body, header_row)) is not None:
        return Table(frame, comment)
    names, columns, numbers = _read_cells(path, body, delimiter, header_row, drops_cut_row=True)
    values = {name: _parse(path, name, cells, numbers) for name, cells in zip(names, columns, strict=True)}
    return Table(_frame(values, numbers), comment)


def read_csv_cells(path: PathLike, any_comment: bool) -> tuple[str, list[str], list[Sequence[str]]]:
    """The text above the table, the columns' names, and their cells as text. A last row stays, however it looks."""
    preamble, body, delimiter, header_row = _find_table(path, any_comment)
    names, columns, _ = _read_cells(path, body, delimiter, header_row, drops_cut_row=False)
    return preamble, names, columns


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


def frame_of(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    names = dict.fromkeys(name for row in rows for name in row)
    return _frame({name: _as_array([row.get(name) for row in rows]) for name in names}, pd.RangeIndex(len(rows)))


def find_column(frame: pd.DataFrame, name: str) -> str | None:
    """The column called `name`, or else the only one that differs from it in letter case alone."""
    if name in frame:
        return name
    alike = [column for column in frame if column.lower() == name.lower()]
    return alike[0] if len(alike) == 1 else None


def as_numbers(column: pd.Series) -> np.ndarray:
    """Floats, with NaN for whatever is no number."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float)
    return np.array([value if isinstance(value, int | float) else math.nan for value in column], float)


def name_rows(numbers: Sequence[int]) -> str:
    return f"row {numbers[0]}" + (f" and {len(numbers) - 1:,} more" if len(numbers) > 1 else "")


def _find_table(path: PathLike, any_comment: bool) -> tuple[str, str, str, int]:
    """The text above the table, the table's own, its delimiter, and the number of its first row."""
    text = read_text(path)
    preamble = re.match(_PREAMBLE.format(comment="#" if any_comment else r"# ?\{"), text)
    assert preamble is not None
    body = text[preamble.end() :]
    return preamble[0], body, _find_delimiter(body), len(preamble[0].splitlines()) + 1


def _read_cells(
    path: PathLike, body: str, delimiter: str, header_row: int, drops_cut_row: bool
) -> tuple[list[str], list[Sequence[str]], np.ndarray]:
    """The columns' names, their cells, and the rows' numbers."""
    records, is_ended = _split(path, body, delimiter, header_row)
    header, *rows = records or [[]]
    names = _column_names(path, header, header_row)
    numbered = {number: row for number, row in enumerate(rows, header_row + 1) if "".join(row).strip()}
    if drops_cut_row:
        _drop_cut_row(path, numbered, len(names), is_ended)
    _fit_rows(path, numbered, len(names), header_row)
    columns: list[Sequence[str]] = list(zip(*numbered.values(), strict=True)) or [()] * len(names)
    if delimiter != "," or '"' in body:
        columns = with_decimal_points(path, columns, delimiter)
    return names, columns, np.fromiter(numbered, np.int64)


def _find_delimiter(body: str) -> str:
    header = _FIRST_RECORD.match(body)
    assert header is not None
    return max(_DELIMITERS, key=re.sub(r'"[^"]*"', "", header[0]).count)


def _read_plain_numbers(path: PathLike, body: str, header_row: int) -> pd.DataFrame | None:
    """The quick way, for whole rows that hold nothing but numbers. None for any other table."""
    header, *lines = body.split("\n")
    if '"' in body or "\r" in header[:-1] or len(lines) < 2 or lines.pop() or not lines[0].strip():
        return None
    try:
        numbers = np.loadtxt(lines, delimiter=",", comments=None, ndmin=2)
    except ValueError:
        return None
    names = _column_names(path, [cell.lstrip(" ") for cell in header.removesuffix("\r").split(",")], header_row)
    if numbers.shape != (len(lines), len(names)) or (np.abs(numbers) >= 2**53).any():
        return None
    columns = {
        name: column.astype(np.int64) if type(from_cell(first)) is int and (column % 1 == 0).all() else column
        for name, first, column in zip(names, lines[0].split(","), numbers.T, strict=True)
    }
    return _frame(columns, pd.RangeIndex(header_row + 1, header_row + 1 + len(lines)))


def _split(path: PathLike, body: str, delimiter: str, header_row: int) -> tuple[list[list[str]], bool]:
    """The rows, and whether the last of them has a line end."""
    rows: list[list[str]] = []
    source = io.StringIO(body, newline="")
    with cells_of_any_length():
        try:
            rows.extend(csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True))
        except csv.Error as error:
            place = f"{path}, row {header_row + len(rows)}"
            if source.read():
                raise UsageError(f"{place} has a stray quotation mark ({error}). Mend or delete the row.") from None
            warn(f"{place}: half-written (a quotation mark is never closed), so left out with all that follows.")
            return rows, True
    return rows, body.rstrip(" ").endswith(("\n", "\r"))


def _column_names(path: PathLike, header: list[str], header_row: int) -> list[str]:
    while header and not header[-1].strip():
        header = header[:-1]
    # pandas saves its index as a first column without a name.
    if header and not header[0].strip():
        header = ["Unnamed: 0", *header[1:]]
    names = [unmark_text(cell) for cell in header]
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if not all(map(str.strip, header)):
        cause = "leaves a column without a name"
    elif repeated:
        cause = f"names two columns {repeated[0]!r}"
    elif header and all(isinstance(from_cell(cell), int | float) for cell in header):
        cause = "holds numbers, not column names"
    else:
        return names
    raise UsageError(f"{path}, row {header_row} {cause}. Start the table with one row that names each column once.")


def _drop_cut_row(path: PathLike, rows: dict[int, list[str]], width: int, is_ended: bool) -> None:
    if not rows:
        return
    number = next(reversed(rows))
    if len(rows[number]) >= width and is_ended:
        return
    if len(rows[number]) < width or _ends_early([row[width - 1] for row in rows.values() if len(row) >= width]):
        del rows[number]
        warn(f"{path}, row {number}: half-written, so left out.")
    else:  # editors also save files without a last line end
        warn(f"{path}, row {number}: kept, but it has no line end, so its last value may be cut short.")


def _ends_early(cells: list[str]) -> bool:
    """Whether a column's last cell is a number's first part: no number yet, or a fall after nothing but rises."""
    if len(cells) < 2:
        return not cells[-1]
    *above, last = (from_cell(cell.replace(",", ".")) for cell in cells)
    if not all(isinstance(value, int | float) for value in above) or len(cells[-1]) >= len(cells[-2]):
        return False
    if isinstance(last, str) or not cells[-1] or cells[-1].endswith("."):
        return True
    return isinstance(last, int | float) and len(above) > 1 and above == sorted(above) and last < above[-1]


def _fit_rows(path: PathLike, rows: dict[int, list[str]], width: int, header_row: int) -> None:
    """Give every row `width` cells. Excel adds empty cells to the end of some rows, and drops them from others."""
    misfits = {number: row for number, row in rows.items() if len(row) != width}
    long = [number for number, row in misfits.items() if "".join(row[width:]).strip()]
    short = [number for number, row in misfits.items() if len(row) < width]
    if 2 * len(long) > len(rows):
        raise UsageError(
            f"{path}, row {long[0]} has {len(rows[long[0]])} cells, but row {header_row} names {width} "
            f"column{'s' * (width > 1)}. Delete any title above the column names, and quote cells that hold a comma."
        )
    rows.update({number: (row + [""] * width)[:width] for number, row in misfits.items()})
    for number in long:
        del rows[number]
    if long:
        warn(f"{path}, {name_rows(long)}: more cells than there are columns, so left out.")
    if short:
        warn(f"{path}, {name_rows(short)}: fewer cells than there are columns, so the last are read as empty.")


def _parse(path: PathLike, name: str, cells: Sequence[str], row_numbers: np.ndarray) -> np.ndarray:
    with contextlib.suppress(ValueError, OverflowError):
        return np.fromiter(map(int, cells), np.int64)
    with contextlib.suppress(ValueError):
        floats = np.fromiter(map(float, cells), float)
        if not (np.abs(floats) >= 2**53).any():  # else there may be whole numbers that a float would round
            return floats
    values = [from_cell(cell) for cell in cells]
    has_numbers = any(type(value) in (int, float) and value == value for value in values)
    strays = [
        index
        for index, (cell, value) in enumerate(zip(cells, values, strict=True))
        if isinstance(value, str) and (has_numbers or _DECORATED_NUMBER.fullmatch(cell))
        if cell == value or cell != mark_text(value)
    ]
    if strays:
        warn(f"{path}, {name_rows(row_numbers[strays].tolist())}: {cells[strays[0]]!r} under {name!r} is no number.")
    return _as_array(values)


def _as_array(values: list[Any]) -> np.ndarray:
    """A numeric array where that changes no value, and else one of objects."""
    values = [math.nan if value is None else value for value in values]
    kinds = set(map(type, values))
    with contextlib.suppress(OverflowError):
        if kinds in ({bool}, {int}):
            return np.array(values, bool if bool in kinds else np.int64)
        if kinds <= {int, float} and all(float(value) == value for value in values if type(value) is int):
            return np.array(values, float)
    return np.fromiter(values, object)


def _frame(columns: Mapping[str, np.ndarray], index: Any) -> pd.DataFrame:
    # With its type stated, pandas leaves a column of objects as it is.
    return pd.DataFrame({name: pd.Series(array, index, array.dtype) for name, array in columns.items()}, index)
