"""The page's pictures, as inline SVG that takes its colours from the page's style.

A method's marks have the class `m<number>`, so the style alone can pick one out.
"""

import html
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from baselines._report.statistics import Estimate
from baselines._report.study import Cell
from baselines._report.words import one_line, short, time_unit

_WIDTH, _HEIGHT = 400, 250
_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 386, 24, 210
_POINTS = 150


class Axis(NamedTuple):
    low: float
    high: float
    ticks: dict[float, str]

    def share(self, values: np.ndarray | float) -> np.ndarray:
        return (np.asarray(values) - self.low) / (self.high - self.low)


class _Line(NamedTuple):
    x: np.ndarray
    mean: np.ndarray
    least: np.ndarray
    most: np.ndarray


def escape(text: str) -> str:
    return html.escape(one_line(text))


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


def curves(cells: Sequence[Cell], classes: Mapping[str, str]) -> list[str]:
    """One env's charts, by steps and by time, with the same range of returns."""
    by_steps = {cell.method: _line([(run.curve.steps, run.curve.values) for run in cell.runs]) for cell in cells}
    by_time = {cell.method: _line([(run.curve.seconds, run.curve.values) for run in cell.runs]) for cell in cells}
    lines = [line for line in (*by_steps.values(), *by_time.values()) if line]
    returns = axis_over(min(line.least.min() for line in lines), max(line.most.max() for line in lines), 6, 0.04)
    kinds = {run.is_offline for cell in cells for run in cell.runs}
    steps = "Env or gradient steps" if len(kinds) > 1 else "Gradient steps" if True in kinds else "Steps"
    charts = [_chart(cells[0].env, by_steps, returns, steps, 1, classes)]
    if ends := [line.x[-1] for line in by_time.values() if line]:
        unit, size = time_unit(max(ends))
        charts.append(_chart(cells[0].env, by_time, returns, f"Wall time ({unit})", size, classes))
    return charts


def _line(seeds: Sequence[tuple[np.ndarray, np.ndarray]]) -> _Line | None:
    """A seed that has ended keeps its last value, so the line has no jumps and ends at the final score."""
    seeds = [(x[np.isfinite(x)], y[np.isfinite(x)]) for x, y in seeds if np.isfinite(x).any()]
    if not seeds:
        return None
    start, end = max(x[0] for x, _ in seeds), max(x[-1] for x, _ in seeds)
    grid = np.unique(np.concatenate([[start], *(x[x > start] for x, _ in seeds)]))
    grid = np.linspace(start, end, _POINTS) if len(grid) > _POINTS else grid
    values = np.array([np.interp(grid, x, y) for x, y in seeds])
    return _Line(grid, values.mean(axis=0), values.min(axis=0), values.max(axis=0))


def _chart(
    env: str, lines: Mapping[str, _Line | None], returns: Axis, label: str, unit: float, classes: Mapping[str, str]
) -> str:
    drawn = {method: line for method, line in reversed(list(lines.items())) if line}  # the best on top
    across = axis_over(0, max(line.x[-1] for line in drawn.values()) / unit or 1)
    left = max(_LEFT, 10 + 7 * max(map(len, returns.ticks.values()), default=0))

    def place(x: np.ndarray | float, y: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        return left + across.share(x) * (_RIGHT - left), _BOTTOM - returns.share(y) * (_BOTTOM - _TOP)

    parts = [f'<text x="0" y="12">Return</text><path class="axis" d="M{left} {_BOTTOM}H{_RIGHT}"/>']
    for tick, text in returns.ticks.items():
        y = place(0, tick)[1]
        parts.append(f'<path class="grid" d="M{left} {y:.1f}H{_RIGHT}"/>')
        parts.append(f'<text x="{left - 6}" y="{y + 4:.1f}" text-anchor="end">{text}</text>')
    for tick, text in across.ticks.items():
        x = place(tick, 0)[0]
        parts.append(f'<path class="axis" d="M{x:.1f} {_BOTTOM}v4"/>')
        parts.append(f'<text x="{x:.1f}" y="{_BOTTOM + 17}" text-anchor="middle">{text}</text>')
    parts.append(f'<text x="{(left + _RIGHT) // 2}" y="{_HEIGHT - 5}" text-anchor="middle">{label}</text>')
    for method, line in drawn.items():
        if (line.least != line.most).any():
            outline = place(np.append(line.x, line.x[::-1]) / unit, np.append(line.least, line.most[::-1]))
            parts.append(f'<path class="band {classes[method]}" d="{_path(*outline)}z"/>')
    for method, line in drawn.items():
        x, y = place(line.x / unit, line.mean)
        parts.append(
            f'<g class="line {classes[method]}"><title>{escape(method)}</title><path d="{_path(x, y)}"/>'
            f'<circle cx="{x[-1]:.1f}" cy="{y[-1]:.1f}" r="2.6"/></g>'
        )
    name = escape(f"{env}: return by {label.lower()}")
    return f'<svg class="chart" viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{name}">{"".join(parts)}</svg>'


def _path(x: np.ndarray, y: np.ndarray) -> str:
    """In moves from point to point, which take half the bytes of positions."""
    points = np.column_stack([x, y]).round(1)
    moves = " ".join(f"{move:zg}" for move in np.diff(points, axis=0).round(1).flat) or "0 0"
    return f"M{points[0, 0]:g} {points[0, 1]:g}l{moves.replace(' -', '-')}"


def interval_bar(estimate: Estimate, axis: Axis, method_class: str) -> str:
    """For a table's cell. Positions are percentages, so it stretches while its dot stays round."""
    parts = [f'<line class="grid" x1="{x}" x2="{x}" y2="100%"/>' for x in (_percent(axis, t) for t in axis.ticks)]
    if estimate.interval:
        low, high = (_percent(axis, end) for end in estimate.interval)
        parts.append(f'<line class="interval" x1="{low}" x2="{high}" y1="50%" y2="50%"/>')
    parts.append(f'<circle cx="{_percent(axis, estimate.value)}" cy="50%" r="4.5"/>')
    return f'<svg class="bar {method_class}" aria-hidden="true">{"".join(parts)}</svg>'


def bar_ticks(axis: Axis) -> str:
    texts = (f'<text x="{_percent(axis, tick)}" y="70%">{text}</text>' for tick, text in axis.ticks.items())
    return f'<svg class="bar" text-anchor="middle" aria-hidden="true">{"".join(texts)}</svg>'


def _percent(axis: Axis, value: float) -> str:
    return f"{axis.share(value):.1%}"
