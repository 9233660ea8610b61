"""Numbers that a spreadsheet wrote with a decimal comma or with thousands separators."""

import re
from collections.abc import Sequence

from baselines._arguments import PathLike
from baselines._errors import UsageError

_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_THOUSANDS = {".": "," + _SPACES, ",": "." + _SPACES}
_PATTERN = r"[-+\u2212]?(\d+|(?P<grouped>[1-9]\d{0,2}([%s]\d{3})+))([%s]\d+)?([eE][-+]?\d+)? *"
_NUMBER = {mark: re.compile(_PATTERN % (separators, mark)) for mark, separators in _THOUSANDS.items()}


def with_decimal_points(path: PathLike, columns: Sequence[Sequence[str]], delimiter: str) -> list[Sequence[str]]:
    """The columns, with their numbers spelled as Python spells them."""
    mark = _decimal_mark(path, columns, delimiter)
    respelling = str.maketrans(mark, ".", _THOUSANDS[mark])
    fits = _NUMBER[mark].fullmatch
    return [[cell.translate(respelling) if fits(cell) else cell for cell in column] for column in columns]


def _decimal_mark(path: PathLike, columns: Sequence[Sequence[str]], delimiter: str) -> str:
    """A number such as 0,5 settles what 1,234 means in the same file."""
    proofs: dict[str, str] = {}
    doubts: dict[str, str] = {}
    for cell in (cell for column in columns for cell in column if "." in cell or "," in cell):
        readings = {mark: match for mark, number in _NUMBER.items() if (match := number.fullmatch(cell))}
        if len(readings) == 1:
            proofs.setdefault(next(iter(readings)), cell)
        if any(match["grouped"] for match in readings.values()):
            doubts.setdefault("." if "." in cell else ",", cell)
    if len(proofs) == 1:
        return next(iter(proofs))
    # With both marks in use, commas are respelled and points stay, unless either could group thousands.
    usual = "," if proofs or delimiter == ";" else "."
    for mark, cell in doubts.items():
        if proofs or mark != usual:
            raise UsageError(
                f"{path} has the number {cell}, whose {mark!r} could mark decimals or thousands. "
                "Save it with one decimal mark and no thousands separators."
            )
    return usual
