"""Values as CSV cells that read back as they were, and that a spreadsheet never runs as a formula."""

import csv
import io
import json
from collections.abc import Iterable
from typing import Any

import numpy as np

TEXT_MARK = "'"
_WORDS_WITH_A_TYPE = {"", "true", "false", "nan", "na", "n/a", "none", "null", "inf", "infinity"}


def plain_value(value: Any) -> Any:
    """Python's own form of a NumPy or tensor value."""
    if isinstance(value, str | int) or value is None:
        return value
    if hasattr(value, "numpy"):
        value = value.detach().cpu().numpy() if hasattr(value, "detach") else value.numpy()
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def to_json(value: Any) -> str:
    def simplify(item: Any) -> Any:
        plain = plain_value(item)
        return str(item) if plain is item else plain

    return json.dumps(value, default=simplify)


def mark_text(text: str) -> str:
    """Put a quote mark before text that would be taken for a formula, a number or an empty cell."""
    first = text[:1]
    is_risky = first in "=+-@.'#" or first.isdigit() or text != text.strip()
    return TEXT_MARK + text if is_risky or text.lower() in _WORDS_WITH_A_TYPE else text


def to_cell(value: Any) -> str:
    value = plain_value(value)
    if value is None:
        return ""
    if isinstance(value, int | float):
        return repr(value)
    return to_json(value) if isinstance(value, list | tuple | dict) else mark_text(str(value))


def to_line(cells: Iterable[str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(cells)  # the default line end makes it quote both CR and LF
    return line.getvalue().removesuffix("\r\n") + "\n"
