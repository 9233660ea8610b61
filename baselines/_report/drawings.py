"""The geometry of the page's pictures, which its templates draw as SVG."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from baselines._report.results import EVALUATION, SIDE_CURVES, SUCCESS_RATES, Returns
from baselines._report.study import Cell
from baselines._report.words import short, time_unit

_POINTS = 150


class Axis(NamedTuple):
    low: float
    high: float
    ticks: dict[float, str]

    def share(self, values: np.ndarray | float) -> np.ndarray:
        return (np.asarray(values) - self.low) / (self.high - self.low)


class Line(NamedTuple):
    x: np.ndarray
    mean: np.ndarray
    least: np.ndarray
    most: np.ndarray


class Chart:
    """The methods' values of `title` on one env, against x in the `unit` that `label` names."""

    width, height = 400, 250
    right, top, bottom = 386, 24, 210

    def __init__(self, title: str, lines: dict[str, Line], returns: Axis, label: str, unit: float) -> None:
        self.lines = {method: line._replace(x=line.x / unit) for method, line in lines.items()}
        self.title, self.returns, self.label = title, returns, label
        self.across = axis_over(0, max(line.x[-1] for line in self.lines.values()) or 1)
        self.left = max(46, 10 + 7 * max(map(len, returns.ticks.values()), default=0))

    def x(self, values: np.ndarray | float) -> np.ndarray:
        return (self.left + self.across.share(values) * (self.right - self.left)).round(1)

    def y(self, values: np.ndarray | float) -> np.ndarray:
        return (self.bottom - self.returns.share(values) * (self.bottom - self.top)).round(1)

    def path(self, x: np.ndarray, y: np.ndarray) -> str:
        """In moves from point to point, which take half the bytes of positions."""
        points = np.column_stack([self.x(x), self.y(y)])
        moves = " ".join(f"{move:zg}" for move in np.diff(points, axis=0).round(1).flat) or "0 0"
        return f"M{points[0, 0]:g} {points[0, 1]:g}l{moves.replace(' -', '-')}"

    def band(self, line: Line) -> str:
        return self.path(np.append(line.x, line.x[::-1]), np.append(line.least, line.most[::-1]))


def axis_over(low: float, high: float, parts: int = 5, margin: float = 0) -> Axis:
    if high - low <= 1e-9 * max(abs(low), abs(high), 1e-90):
        low, high = low - (abs(low) or 1) / 10, high + (abs(high) or 1) / 10
    slack = (high - low) * max(margin, 0.01)  # a run that stops just short of a million steps still gets that tick
    ticks = MaxNLocator(parts, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high)
    ticks = [float(tick) for tick in ticks if low - slack <= tick <= high + slack]
    labels = [short(tick) for tick in ticks]
    if any(float(f"{tick:.3g}") != float(f"{tick:.12g}") for tick in ticks):
        labels = [f"{tick:z.10g}" for tick in ticks]
    pad = (high - low) * margin
    return Axis(min([low - pad, *ticks]), max([high + pad, *ticks]), dict(zip(ticks, labels, strict=True)))


def charts(cells: Sequence[Cell], title: str) -> list[Chart]:
    """One env's charts: by steps and by time, with the same range of values, and then the side curves by steps."""
    runs = [run for cell in cells for run in cell.runs]
    kinds = {run.is_offline for run in runs}
    steps = "Env or gradient steps" if len(kinds) > 1 else "Gradient steps" if True in kinds else "Steps"
    steps += " or rows logged" * any(run.counts_rows for run in runs)
    by_steps, by_time = _lines(cells, "steps"), _lines(cells, "seconds")
    values = _axis_of([*by_steps.values(), *by_time.values()])
    drawn = [Chart(title, by_steps, values, steps, 1)]
    if by_time:
        unit, size = time_unit(max(line.x[-1] for line in by_time.values()))
        drawn.append(Chart(title, by_time, values, f"Wall time ({unit})", size))
    for side, name in SIDE_CURVES.items():
        is_drawn = side not in SUCCESS_RATES and all(run.source == EVALUATION for run in runs)
        if not is_drawn and (lines := _lines(cells, "steps", side)):
            drawn.append(
                Chart(name, lines, _axis_of(lines.values(), (0, 1) if side in SUCCESS_RATES else ()), steps, 1)
            )
    return drawn


def _axis_of(lines: Iterable[Line], marks: Sequence[float] = ()) -> Axis:
    ends = [*marks, *(end for line in lines for end in (line.least.min(), line.most.max()))]
    return axis_over(min(ends), max(ends), 6, 0.04)


def _lines(cells: Sequence[Cell], across: str, side: str | None = None) -> dict[str, Line]:
    lines = {}
    for cell in reversed(cells):  # the best is drawn on top
        curves = [run.side_curves.get(side) if side else run.curve for run in cell.runs]
        if line := _line(list(filter(None, curves)), across):
            lines[cell.method] = line
    return lines


def _line(curves: Sequence[Returns], across: str) -> Line | None:
    """A seed that has ended keeps its last value, so the line has no jumps and ends at the final score."""
    seeds = [(getattr(curve, across), curve.values) for curve in curves]
    seeds = [(x[np.isfinite(x)], y[np.isfinite(x)]) for x, y in seeds if np.isfinite(x).any()]
    if not seeds:
        return None
    start, end = max(x[0] for x, _ in seeds), max(x[-1] for x, _ in seeds)
    grid = np.unique(np.concatenate([[start], *(x[x > start] for x, _ in seeds)]))
    grid = np.linspace(start, end, _POINTS) if len(grid) > _POINTS else grid
    values = np.array([np.interp(grid, x, y) for x, y in seeds])
    return Line(grid, values.mean(axis=0), values.min(axis=0), values.max(axis=0))
