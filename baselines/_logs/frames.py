"""Log files as pandas tables, whose values are those that were logged."""

import contextlib
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from baselines._logs.cells import from_cell, mark_text
from baselines._logs.files import warn
from baselines._logs.tables import CsvFile, name_rows

_DECORATED_NUMBER = re.compile(r"\W?[\d.]+(e[-+]\d+)?[-)%]?")
_FIRST_INEXACT = 2**53  # from here on a float rounds whole numbers


def frame_of_csv(file: CsvFile) -> pd.DataFrame:
    """Its index is each row's number in the file."""
    if (frame := _plain_numbers(file)) is not None:
        return frame
    rows = file.rows()
    numbers, columns = list(rows), list(zip(*rows.values(), strict=True)) or [()] * len(file.names)
    arrays = {name: _parse(file, name, cells, numbers) for name, cells in zip(file.names, columns, strict=True)}
    return _frame(arrays, pd.Index(numbers, np.int64))


def frame_of(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    names = dict.fromkeys(name for row in rows for name in row)
    return _frame({name: _as_array([row.get(name) for row in rows]) for name in names}, pd.RangeIndex(len(rows)))


def as_numbers(column: pd.Series) -> np.ndarray:
    """Floats, with NaN for whatever is no number."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float)
    return np.array([value if isinstance(value, int | float) else math.nan for value in column], float)


def _plain_numbers(file: CsvFile) -> pd.DataFrame | None:
    """The quick way, for whole rows that hold nothing but numbers. None for any other table."""
    lines = file.body.removesuffix("\n").split("\n")
    if not (file.is_ended and lines[0].strip()):
        return None
    try:
        numbers = np.loadtxt(lines, delimiter=",", comments=None, ndmin=2)  # older pandas would round the last digit
    except ValueError:
        return None
    if numbers.shape != (len(lines), len(file.names)) or (np.abs(numbers) >= _FIRST_INEXACT).any():
        return None
    columns = {
        name: column.astype(np.int64) if type(from_cell(first)) is int and (column % 1 == 0).all() else column
        for name, first, column in zip(file.names, lines[0].split(","), numbers.T, strict=True)
    }
    return _frame(columns, pd.RangeIndex(len(lines)) + file.header_row + 1)


def _parse(file: CsvFile, name: str, cells: Sequence[str], row_numbers: Sequence[int]) -> np.ndarray:
    with contextlib.suppress(ValueError, OverflowError):
        return np.fromiter(map(int, cells), np.int64)
    with contextlib.suppress(ValueError):
        floats = np.fromiter(map(float, cells), float)
        if not (np.abs(floats) >= _FIRST_INEXACT).any():
            return floats
    values = [from_cell(cell) for cell in cells]
    has_numbers = any(type(value) in (int, float) and value == value for value in values)
    strays = {
        number: cell
        for number, cell, value in zip(row_numbers, cells, values, strict=True)
        if isinstance(value, str) and (has_numbers or _DECORATED_NUMBER.fullmatch(cell))
        if cell == value or cell != mark_text(value)
    }
    if strays:
        fix = "Write a plain number, or delete the row."
        fix += f" If it names the columns, delete row {file.header_row}." * (row_numbers[0] in strays)
        warn(f"{file.path}, {name_rows(list(strays))}: {strays[min(strays)]!r} under {name!r} is no number. {fix}")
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


def _frame(columns: Mapping[str, np.ndarray], index: pd.Index) -> pd.DataFrame:
    # With its type stated, pandas leaves a column of objects as it is.
    return pd.DataFrame({name: pd.Series(array, index, array.dtype) for name, array in columns.items()}, index)
