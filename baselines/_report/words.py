"""Numbers and names as a reader sees them."""

import math
from collections.abc import Iterable

from baselines._logs.figures import printable

MISSING = "\N{EN DASH}"
_MOST_NAMES = 4


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def count(amount: int, thing: str) -> str:
    return f"{amount:,} {thing}{'s' * (amount != 1)}"


def listing(names: Iterable[str]) -> str:
    unique = list(dict.fromkeys(names))
    if len(unique) > _MOST_NAMES:
        unique[_MOST_NAMES - 1 :] = [f"{len(unique) - _MOST_NAMES + 1:,} more"]
    return " and ".join(filter(None, [", ".join(unique[:-1]), unique[-1]]))


def number(value: float, like: float | None = None) -> str:
    """With the decimals that show four digits of `like`, so that a column lines up."""
    if not math.isfinite(value):
        return MISSING
    size = abs(value if like is None else like) or 1
    if not 1e-4 <= size < 1e12:
        return f"{value:.4g}"
    return f"{value:z,.{max(0, 3 - math.floor(math.log10(size)))}f}"


def short(value: float) -> str:
    """As in 250k and 1.5M."""
    for unit, size in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if 0.9995 * size <= abs(value) < 999.5 * size:
            return f"{value / size:.3g}{unit}"
    return f"{value:z.3g}"


def duration(seconds: float, like: float = 0) -> str:
    """In the unit that suits `like`, if that is longer."""
    if not math.isfinite(seconds):
        return MISSING
    unit, size = time_unit(max(seconds, like))
    amount = seconds / size
    return f"{amount:,.{2 if amount < 1 else 1 if amount < 100 else 0}f} {unit}"


def time_unit(seconds: float) -> tuple[str, int]:
    return ("h", 3600) if seconds >= 7200 else ("min", 60) if seconds >= 120 else ("s", 1)
