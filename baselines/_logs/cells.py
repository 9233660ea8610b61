"""Values as CSV cells that read back as they were, and that a spreadsheet never runs as a formula."""

import contextlib
import csv
import json
import math
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

TEXT_MARK = "'"
_TRUTHS = {"true": True, "false": False}
_MISSING = {"", "na", "n/a", "#n/a", "none", "null"}
_WORDS_WITH_A_TYPE = {*_TRUTHS, *_MISSING, "nan", "inf", "infinity"}
_DATE = re.compile(r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d[\W\d]*", re.IGNORECASE)
_UNWRITABLE = re.compile("[\0\ud800-\udfff]")
_NEEDS_QUOTES = re.compile('[",;\t\r\n]')


def plain_value(value: Any) -> Any:
    """Python's own form of a NumPy or tensor value."""
    if isinstance(value, str | int) or value is None:
        return value
    if hasattr(value, "numpy"):
        value = value.detach().cpu().numpy() if hasattr(value, "detach") else value.numpy()
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def to_json(value: Any) -> str:
    def simplify(item: Any) -> Any:
        item = plain_value(item)
        if isinstance(item, Mapping):
            return {str(key): simplify(part) for key, part in item.items()}
        return [simplify(part) for part in item] if isinstance(item, list | tuple) else item

    return json.dumps(simplify(value), default=str)


def mark_text(text: str) -> str:
    """Put a quote mark before text that could be taken for a formula, a number, a date or an empty cell."""
    if _UNWRITABLE.search(text):
        return json.dumps(text)
    starts_as_a_word = text.removeprefix("% ").lstrip("_/")[:1].isalpha()
    has_a_type = text.lower() in _WORDS_WITH_A_TYPE or _DATE.fullmatch(text)
    return text if starts_as_a_word and text == text.strip() and not has_a_type else TEXT_MARK + text


def unmark_text(cell: str) -> str:
    if cell.startswith(TEXT_MARK):
        return cell[1:]
    if cell.startswith('"'):
        with contextlib.suppress(ValueError):
            return str(json.loads(cell))
    return cell.strip()


def to_cell(value: Any) -> str:
    value = plain_value(value)
    if value is None:
        return ""
    if isinstance(value, bool):
        return repr(value)
    if isinstance(value, int | float):
        return repr(int(value) if isinstance(value, int) else float(value))  # an enum's own repr is no number
    return to_json(value) if isinstance(value, list | tuple | Mapping) else mark_text(str(value))


def from_cell(cell: str) -> Any:
    """The value that `to_cell` was given. A missing one is NaN."""
    word = cell.strip().lower()
    if word in _MISSING:
        return math.nan
    if word in _TRUTHS:
        return _TRUTHS[word]
    for parse in (json.loads,) if cell.startswith(("[", "{")) else (int, float):
        with contextlib.suppress(ValueError, RecursionError):
            return parse(cell.replace("\N{MINUS SIGN}", "-"))
    return unmark_text(cell)


def to_line(cells: Iterable[str]) -> str:
    # The csv module would leave semicolons and tabs bare, and readers could take those for the separator.
    return (
        ",".join('"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell for cell in cells) + "\n"
    )


def to_comment(header: str | Mapping[str, Any]) -> str:
    """The lines above a monitor file's table."""
    if isinstance(header, Mapping):
        # Escape the separators inside strings, after which a spreadsheet would start a cell with the user's text.
        header = re.sub(r",(?! )|;", lambda separator: f"\\u{ord(separator[0]):04x}", to_json(header))
    return "".join(f"{line}\n" if line.startswith("#") else f"# {line}\n" for line in header.splitlines())


@contextlib.contextmanager
def cells_of_any_length() -> Iterator[None]:
    """Lift the csv module's limit, which one logged array can exceed."""
    previous = csv.field_size_limit(min(sys.maxsize, 2**31 - 1))
    try:
        yield
    finally:
        csv.field_size_limit(previous)
