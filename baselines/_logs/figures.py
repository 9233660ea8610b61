"""What all plots share: the look, text that stays text, and saving."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from baselines._arguments import PathLike
from baselines._errors import UsageError
from baselines._storage.atomic import check_writable_file, replacing

# Matplotlib would otherwise read the dollar signs in a run's name as maths, or hand the name to LaTeX.
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
_FORMATS = ("png", "svg", "pdf")
_COLOURS = [matplotlib.color_sequences["tab20"][index] for index in (*range(0, 20, 2), *range(1, 20, 2))]


def colour(index: int) -> Any:
    return _COLOURS[index % len(_COLOURS)]


def printable(text: Any) -> str:
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in str(text))


def label_axes(axes: Axes, title: Any, xlabel: str | None, ylabel: str | None) -> None:
    axes.set_title(printable(title), **AS_TEXT)
    axes.set_xlabel(printable(xlabel or ""), **AS_TEXT)
    axes.set_ylabel(printable(ylabel or ""), **AS_TEXT)
    axes.grid(alpha=0.25)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    if axes.dataLim.x1 >= 10_000:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def add_legend(place: Axes | Figure, handles: Sequence[Any], labels: Sequence[str], **options: Any) -> Any:
    # The labels are set afterwards, because matplotlib hides those that start with an underscore.
    legend = place.legend(handles, ["-"] * len(labels), **options)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=printable(label), **AS_TEXT)
    return legend


def check_picture_path(path: PathLike) -> None:
    if _format_of(path) not in _FORMATS:
        raise UsageError(f"--output names {path}. Name a file that ends in .png, .svg or .pdf.")
    check_writable_file(path, "--output")


def save_picture(figure: Figure, path: PathLike) -> None:
    # Text in an SVG file can then be searched and edited.
    with replacing(path) as scratch, matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(scratch, format=_format_of(path), dpi=150, bbox_inches="tight")


def _format_of(path: PathLike) -> str:
    return Path(path).suffix.lower().removeprefix(".")
