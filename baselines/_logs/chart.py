"""Drawing the picture of `baselines plot`: a panel for each env and key, and a line for each group of seeds."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from baselines._logs.curves import Curve, RunCurves, trailing_mean
from baselines._logs.figures import AS_TEXT, add_legend, colour, label_axes, printable

BANDS = {
    "std": "mean ± standard deviation",
    "stderr": "mean ± standard error",
    "range": "mean and range",
    "none": "mean",
}
_POINTS_IN_A_LINE = 600
_MOST_DOTS = 3000
_MOST_LABELS_INSIDE = 5


def draw_chart(groups: Sequence[tuple[str, list[RunCurves]]], window: int | None, band: str, title: str) -> Figure:
    panels: dict[tuple[str, str, str], dict[str, list[Curve]]] = defaultdict(lambda: defaultdict(list))
    for label, runs in groups:
        for run in runs:
            for key, curve in run.curves.items():
                panels[run.env, key, curve.xlabel][label].append(curve)
    colours = {label: colour(index) for index, label in enumerate(dict.fromkeys(label for label, _ in groups))}
    columns = len(panels) if len(panels) <= 3 else math.ceil(math.sqrt(len(panels)))
    rows = math.ceil(len(panels) / columns)
    figure = Figure((7.5, 4.6) if len(panels) == 1 else (5.4 * columns, 3.9 * rows), layout="constrained")
    for place, (env, key, xlabel) in enumerate(sorted(panels, key=lambda panel: panel[0]), 1):
        _draw_panel(figure.add_subplot(rows, columns, place), env, panels[env, key, xlabel], colours, window, band)
    if title:
        figure.suptitle(printable(title), fontweight="bold", **AS_TEXT)
    return figure


def _draw_panel(
    axes: Axes, env: str, groups: dict[str, list[Curve]], colours: dict[str, Any], window: int | None, band: str
) -> None:
    curves = [curve for group in groups.values() for curve in group]
    episode_counts = [len(curve.y) for curve in curves if curve.has_episodes]
    episode_window = window or _default_window(np.median(episode_counts or [0]))
    lines, labels = [], []
    for label, group in groups.items():
        smoothed = [_smoothed(curve, episode_window if curve.has_episodes else window or 1) for curve in group]
        lines.append(_draw_group(axes, smoothed, colours[label], band))
        labels.append(textwrap.fill(label + (f" ({len(group)} runs)" if len(group) > 1 else ""), 48))
    shown_window, unit = (episode_window, "episodes") if episode_counts else (window or 1, "rows")
    ylabel = curves[0].ylabel + (f" (mean of {shown_window:,} {unit})" if shown_window > 1 else "")
    if len(curves) == 1 and shown_window > 1:
        every = math.ceil(len(curves[0].x) / _MOST_DOTS)
        axes.scatter(curves[0].x[::every], curves[0].y[::every], 7, [lines[0].get_color()], alpha=0.25, linewidths=0)
    label_axes(axes, env, curves[0].xlabel, ylabel)
    if min(curve.x[0] for curve in curves) >= 0 and curves[0].xlabel in ("Timesteps", "Episodes", "Hours"):
        axes.set_xlim(left=0)
    options: dict[str, Any] = {"fontsize": "small", "title_fontsize": "small", "alignment": "left", "edgecolor": "none"}
    if len(curves) > len(groups):
        options["title"] = BANDS[band].capitalize()
    if len(groups) > _MOST_LABELS_INSIDE:
        legend_columns = math.ceil(len(groups) / 18)
        options |= {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": legend_columns}
    legend = add_legend(axes, lines, labels, **options)
    if len(groups) > _MOST_LABELS_INSIDE:  # widen the picture, so that the legend takes no room from the panel
        figure: Any = axes.figure
        figure.set_figwidth(figure.get_figwidth() + legend.get_window_extent().width / figure.dpi)


def _default_window(episodes: float) -> int:
    """About a tenth of a run, so that a short one still shows its rise."""
    return next((window for window in (100, 50, 20, 10, 5, 2) if 10 * window <= episodes), 1)


def _smoothed(curve: Curve, window: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the last `window` values. Points that are too close to tell apart are averaged."""
    y = trailing_mean(curve.y, window)
    if len(y) <= _POINTS_IN_A_LINE:
        return curve.x, y
    edges = np.linspace(curve.x[0], curve.x[-1], _POINTS_IN_A_LINE, endpoint=False)
    starts = np.unique([*np.searchsorted(curve.x, edges), len(y) - 1])
    counts = np.diff(starts, append=len(y))
    return np.add.reduceat(curve.x, starts) / counts, np.add.reduceat(y, starts) / counts


def _draw_group(axes: Axes, curves: list[tuple[np.ndarray, np.ndarray]], shade: Any, band: str) -> Any:
    """The mean of the runs that cover each x. It is dashed where some have ended, or have not got that far yet."""
    if len(curves) == 1:
        return axes.plot(*curves[0], color=shade, marker="o" if len(curves[0][0]) == 1 else None)[0]
    starts, ends = [x[0] for x, _ in curves], [x[-1] for x, _ in curves]
    grid = np.unique([*np.linspace(min(starts), max(ends), _POINTS_IN_A_LINE), *starts, *ends])
    values = np.ma.masked_invalid([np.interp(grid, x, y, left=np.nan, right=np.nan) for x, y in curves])
    mean, count = values.mean(axis=0), values.count(axis=0)
    if band != "none":
        spread = values.std(axis=0, ddof=1) / (np.ma.sqrt(count) if band == "stderr" else 1)
        low, high = (values.min(axis=0), values.max(axis=0)) if band == "range" else (mean - spread, mean + spread)
        axes.fill_between(grid, low, high, color=shade, alpha=0.2, linewidth=0)
    is_whole = count == len(curves)
    (line,) = axes.plot(
        grid, np.ma.masked_where(~is_whole, mean), color=shade, marker="o" if is_whole.sum() == 1 else None
    )
    is_beside_a_gap = np.convolve(~is_whole, [1, 1, 1])[1:-1] > 0
    axes.plot(grid, np.ma.masked_where(~is_beside_a_gap, mean), color=shade, linestyle="--", linewidth=1)
    return line
