"""Load runs, smooth their curves and plot them.

results = plot_util.load_results("runs")
figure, axes = plot_util.plot_results(results, average_group=True, split_fn=lambda result: "")
figure.savefig("curves.png")
"""

import itertools
import math
import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from baselines._arguments import Count, Natural, PathLike, Positive, conform
from baselines._errors import UsageError
from baselines._logs.curves import progress_column
from baselines._logs.figures import add_legend, colour, label_axes
from baselines._logs.files import warn
from baselines._logs.runs import find_folders, find_runs, read_metadata, read_monitor, read_progress
from baselines._logs.suffixes import RunPlace

__all__ = [
    "Result",
    "default_split_fn",
    "default_xy_fn",
    "load_results",
    "one_sided_ema",
    "plot_results",
    "smooth",
    "symmetric_ema",
]

_Curve = tuple[np.ndarray, np.ndarray]
_Resampled = tuple[np.ndarray, np.ndarray, np.ndarray]


class Result(NamedTuple):
    """One run. What it lacks is None."""

    monitor: pd.DataFrame | None = None
    progress: pd.DataFrame | None = None
    dirname: str | None = None
    metadata: Any = None


def load_results(
    root_dir_or_dirs: PathLike | Iterable[PathLike],
    enable_progress: bool = True,
    enable_monitor: bool = True,
    verbose: bool = False,
) -> list[Result]:
    """The runs in and below the folders. What is damaged is left out with a warning.

    Progress files with different suffixes in one folder are several runs, each with its suffix after its `dirname`.
    """
    roots = [root_dir_or_dirs] if isinstance(root_dir_or_dirs, str | os.PathLike) else root_dir_or_dirs
    results = []
    for run in find_runs(roots) if enable_progress else map(RunPlace, find_folders(roots)):
        monitor = read_monitor(run) if enable_monitor else None
        progress = read_progress(run) if enable_progress else None
        is_usable = monitor is not None or progress is not None
        if is_usable:
            results.append(Result(monitor, progress, run.path, read_metadata(run)))
        if verbose:
            print("Loaded" if is_usable else "Skipped", run.path)
    return results


def smooth(y: ArrayLike, radius: int, mode: str = "two_sided", valid_only: bool = False) -> np.ndarray:
    """The mean of the finite values in a window at each point.

    The window takes `radius` points on each side or, with mode "causal", the last `radius` points.
    Where an end cuts the window short, `valid_only` gives NaN.
    """
    is_causal = conform("mode", mode, Literal["two_sided", "causal"]) == "causal"
    radius = conform("radius", radius, Count if is_causal else Natural)
    before, after = (radius - 1, 0) if is_causal else (radius, radius)
    windows = pd.Series(np.asarray(y, float)).rolling(before + 1 + after, min_periods=1, center=not is_causal)
    means = windows.mean().to_numpy(copy=True)
    if valid_only:
        means[:before] = means[max(len(means) - after, 0) :] = np.nan
    return means


def one_sided_ema(
    xolds: ArrayLike,
    yolds: ArrayLike,
    low: float | None = None,
    high: float | None = None,
    n: int = 512,
    decay_steps: float = 1.0,
    low_counts_threshold: float = 1e-8,
) -> _Resampled:
    """Resample onto `n` even points from `low` to `high`, each a weighted mean of the values up to it.

    A value's weight is exp(-distance / (grid step * decay_steps)). Returns the grid, the means, and the sums of the
    weights. A mean whose weights sum to less than `low_counts_threshold` is NaN.
    """
    x, y, grid, period = _prepare_ema(xolds, yolds, low, high, n, decay_steps)
    return _weighted_means(grid, _decayed_sums(x, y, grid, period, "left"), low_counts_threshold)


def symmetric_ema(
    xolds: ArrayLike,
    yolds: ArrayLike,
    low: float | None = None,
    high: float | None = None,
    n: int = 512,
    decay_steps: float = 1.0,
    low_counts_threshold: float = 1e-8,
) -> _Resampled:
    """Like `one_sided_ema`, over the values on both sides of each point."""
    x, y, grid, period = _prepare_ema(xolds, yolds, low, high, n, decay_steps)
    earlier = _decayed_sums(x, y, grid, period, "left")
    later = _decayed_sums(-x, y, -grid[::-1], period, "right")[::-1]
    return _weighted_means(grid, earlier + later, low_counts_threshold)


def default_xy_fn(r: Result) -> _Curve:
    """Returns, smoothed at radius 10, against steps. Without episodes, the logged mean returns."""
    if r.monitor is None:
        x, y = (None if r.progress is None else progress_column(r.progress, key) for key in ("timesteps", "return"))
        return (np.empty(0), np.empty(0)) if x is None or y is None else (x, y)
    return np.cumsum(r.monitor["l"].to_numpy()), smooth(r.monitor["r"], radius=10)


def default_split_fn(r: Result) -> str:
    """The folder's name, less a final dash and number."""
    return re.sub(r"-\d+$", "", os.path.basename(os.path.abspath(r.dirname or "")))


def plot_results(
    allresults: Iterable[Result],
    *,
    xy_fn: Callable[[Result], tuple[Any, Any]] = default_xy_fn,
    split_fn: Callable[[Result], Hashable] | None = default_split_fn,
    group_fn: Callable[[Result], Hashable] | None = default_split_fn,
    average_group: bool = False,
    shaded_std: bool = True,
    shaded_err: bool = True,
    figsize: tuple[float, float] | None = None,
    legend_outside: bool = False,
    resample: int = 0,
    smooth_step: float = 1.0,
    tiling: str = "vertical",
    xlabel: str | None = None,
    ylabel: str | None = None,
) -> tuple[Figure, np.ndarray]:
    """Draw the runs on a new pyplot figure, and return it with its 2-D array of axes.

    Args:
        allresults: The runs. One without a point is left out with a warning.
        xy_fn: Gives a run's x and y values. An x of None counts the points.
        split_fn: Runs with the same value share a panel.
        group_fn: Runs with the same value share a colour and a legend entry.
        average_group: Draw each group's mean, over the range of x that all its runs cover.
        shaded_std: Shade one standard deviation around the mean, lightly.
        shaded_err: Shade one standard error around the mean.
        figsize: Width and height in inches.
        legend_outside: Put legends to the right of their panels.
        resample: The number of even points to draw, from `symmetric_ema`. 0 is every point, or 512 for a mean.
        smooth_step: That function's `decay_steps`.
        tiling: How panels are laid out: vertical, horizontal or symmetric.
        xlabel: The x axis's label.
        ylabel: The y axis's label.
    """
    import matplotlib.pyplot as plt

    conform("tiling", tiling, Literal["vertical", "horizontal", "symmetric"])
    resample, smooth_step = conform("resample", resample, Natural), conform("smooth_step", smooth_step, Positive)
    panels: dict[Hashable, dict[Hashable, list[_Curve]]] = defaultdict(lambda: defaultdict(list))
    for result in allresults:
        x, y = xy_fn(result)
        x, y = _as_curve(np.arange(len(y)) if x is None else x, y)
        if (np.isfinite(x) & np.isfinite(y)).any():
            panels[split_fn(result) if split_fn else ""][group_fn(result) if group_fn else ""].append((x, y))
        else:
            warn(f"{result.dirname} has no point to plot, so it is left out.")
    if not panels:
        raise UsageError("There is nothing to plot. Load folders whose runs have finished an episode.")
    if xy_fn is default_xy_fn:
        xlabel, ylabel = "Timesteps" if xlabel is None else xlabel, "Episode return" if ylabel is None else ylabel

    columns = {"vertical": 1, "horizontal": len(panels), "symmetric": math.ceil(math.sqrt(len(panels)))}[tiling]
    rows = math.ceil(len(panels) / columns)
    size = figsize or (6.4 * columns, 4.2 * rows)
    figure, grid = plt.subplots(rows, columns, squeeze=False, figsize=size, layout="constrained")
    all_groups = _in_order({group for groups in panels.values() for group in groups})
    for axes, title in zip(grid.flat, _in_order(panels), strict=False):
        lines, labels = [], []
        for group in _in_order(panels[title]):
            curves, shade = panels[title][group], colour(all_groups.index(group))
            if average_group:
                lines.append(_draw_mean(axes, curves, shade, resample or 512, smooth_step, shaded_std, shaded_err))
            else:
                for curve in curves:
                    points = symmetric_ema(*curve, n=resample, decay_steps=smooth_step)[:2] if resample else curve
                    (line,) = axes.plot(*points, color=shade, marker=_marker_for(curve[0]))
                lines.append(line)
            labels.append(f"{group} ({len(curves)})" if average_group else str(group))
        label_axes(axes, title, xlabel, ylabel)
        if any(group != "" for group in panels[title]):
            outside = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
            add_legend(axes, lines, labels, **(outside if legend_outside else {}))
    for axes in grid.flat[len(panels) :]:
        axes.set_visible(False)
    return figure, grid


def _draw_mean(
    axes: Axes, curves: list[_Curve], shade: Any, n: int, decay_steps: float, with_std: bool, with_error: bool
) -> Any:
    low, high = max(np.nanmin(x) for x, _ in curves), min(np.nanmax(x) for x, _ in curves)
    if low > high:
        warn(f"A group's runs have no x in common: one ends at {high:g}, before another starts. It has no mean.")
        return axes.plot([], [], color=shade)[0]
    grid = np.linspace(low, high, n)
    values = np.array([symmetric_ema(x, y, low, high, n, decay_steps, 1e-300)[1] for x, y in curves])
    mean, std = values.mean(axis=0), values.std(axis=0)
    for is_shown, spread, alpha in ((with_error, std / math.sqrt(len(curves)), 0.35), (with_std, std, 0.15)):
        if is_shown:
            axes.fill_between(grid, mean - spread, mean + spread, color=shade, alpha=alpha, linewidth=0)
    return axes.plot(grid, mean, color=shade, marker=_marker_for(grid))[0]


def _marker_for(x: np.ndarray) -> str | None:
    """A line through one place would be invisible."""
    return "o" if x.min() == x.max() else None


def _in_order(keys: Iterable[Any]) -> list[Any]:
    try:
        return sorted(keys)
    except TypeError:
        return sorted(keys, key=str)


def _as_curve(xs: ArrayLike, ys: ArrayLike) -> _Curve:
    x, y = np.asarray(xs, float), np.asarray(ys, float)
    if x.ndim != 1 or x.shape != y.shape:
        raise UsageError(f"x and y must be flat and of one length, but their shapes are {x.shape} and {y.shape}.")
    return x, y


def _prepare_ema(
    xolds: ArrayLike, yolds: ArrayLike, low: float | None, high: float | None, n: int, decay_steps: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """The finite points, the grid, and the distance over which a weight falls by a factor of e."""
    n, decay_steps = conform("n", n, Count), conform("decay_steps", decay_steps, Positive)
    x, y = _as_curve(xolds, yolds)
    is_placed = np.isfinite(x)
    if not is_placed.any():
        raise UsageError("There is no point to resample. Pass at least one finite x.")
    start, stop = x[is_placed].min() if low is None else low, x[is_placed].max() if high is None else high
    if start > stop:
        raise UsageError(f"low ({start}) is above high ({stop}). Swap them.")
    is_kept = is_placed & np.isfinite(y)
    return x[is_kept], y[is_kept], np.linspace(start, stop, n), ((stop - start) / max(n - 1, 1) or 1) * decay_steps


def _decayed_sums(
    x: np.ndarray, y: np.ndarray, grid: np.ndarray, period: float, side: Literal["left", "right"]
) -> np.ndarray:
    """For each grid point, the sums of weight * y and of weight over the x before it; with "left", also those at it."""
    slots = np.searchsorted(grid, x, side)
    inside = slots < len(grid)
    slots = slots[inside]
    weights = np.exp((x[inside] - grid[slots]) / period)
    decay = math.exp((grid[0] - grid[1]) / period) if len(grid) > 1 else 0.0
    arrivals = (np.bincount(slots, term, len(grid)).tolist() for term in (weights * y[inside], weights))
    return np.array([list(itertools.accumulate(new, lambda total, more: total * decay + more)) for new in arrivals]).T


def _weighted_means(grid: np.ndarray, sums: np.ndarray, threshold: float) -> _Resampled:
    totals, weights = sums.T
    has_mean = (weights >= threshold) & (weights > 0)
    return grid, np.divide(totals, weights, out=np.full(len(grid), np.nan), where=has_mean), weights
