"""Plot the episodes of runs, with a panel for each task: python -m baselines.results_plotter --dirs runs."""

import math
import sys
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Literal

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from baselines._arguments import Count, PathLike, Positive, conform
from baselines._cli.exits import exiting_on_bad_input
from baselines._cli.parsing import Parser
from baselines._logs.figures import AS_TEXT, check_picture_path, colour, label_axes, printable, save_picture
from baselines._logs.files import printing_warnings
from baselines.common import plot_util

__all__ = [
    "EPISODES_WINDOW",
    "POSSIBLE_X_AXES",
    "X_EPISODES",
    "X_TIMESTEPS",
    "X_WALLTIME",
    "Y_REWARD",
    "Y_TIMESTEPS",
    "main",
    "plot_curves",
    "plot_results",
    "rolling_window",
    "split_by_task",
    "ts2xy",
    "window_func",
]

X_TIMESTEPS, X_EPISODES, X_WALLTIME = "timesteps", "episodes", "walltime_hrs"
Y_REWARD, Y_TIMESTEPS = "reward", "timesteps"
POSSIBLE_X_AXES = [X_TIMESTEPS, X_EPISODES, X_WALLTIME]
EPISODES_WINDOW = 100

_Curve = tuple[np.ndarray, np.ndarray]


def rolling_window(a: ArrayLike, window: int) -> np.ndarray:
    """A view of each `window` neighbours along the last axis. There are none in an array shorter than that."""
    array, window = np.asarray(a), conform("window", window, Count)
    if array.shape[-1] < window:
        return np.empty((*array.shape[:-1], 0, window), array.dtype)
    return np.lib.stride_tricks.sliding_window_view(array, window, axis=-1)


def window_func(x: ArrayLike, y: ArrayLike, window: int, func: Callable[..., Any]) -> _Curve:
    """`func(windows of y, axis=-1)`, with the x at which each window ends."""
    windows = rolling_window(y, window)
    return np.asarray(x)[windows.shape[-1] - 1 :], func(windows, axis=-1)


def ts2xy(ts: pd.DataFrame, xaxis: str, yaxis: str) -> _Curve:
    """Two arrays from a table of episodes."""
    _check_axes(xaxis, yaxis)
    lengths = ts["l"].to_numpy()
    x = {X_TIMESTEPS: lengths.cumsum(), X_EPISODES: np.arange(len(ts)), X_WALLTIME: ts["t"].to_numpy() / 3600}
    return x[xaxis], ts["r"].to_numpy() if yaxis == Y_REWARD else lengths


def plot_curves(xy_list: Iterable[tuple[ArrayLike, ArrayLike]], xaxis: str, yaxis: str, title: str) -> Figure:
    """On a new pyplot figure, a dot for each episode and a line for the mean of the last `EPISODES_WINDOW`."""
    figure, axes = plt.subplots(figsize=(8, 4), layout="constrained")
    for index, (x, y) in enumerate(xy_list):
        axes.scatter(x, y, s=4, color=colour(index), alpha=0.25, linewidths=0, rasterized=True)
        axes.plot(*window_func(x, y, EPISODES_WINDOW, np.mean), color=colour(index))
    label_axes(axes, title, xaxis, yaxis)
    return figure


def split_by_task(taskpath: plot_util.Result) -> str:
    """The name of a run's folder, up to its first dash."""
    return plot_util.default_split_fn(taskpath).partition("-")[0]


def plot_results(
    dirs: PathLike | Iterable[PathLike],
    num_timesteps: float | None = 1e7,
    xaxis: str = X_TIMESTEPS,
    yaxis: str = Y_REWARD,
    title: str = "",
    split_fn: Callable[[plot_util.Result], Hashable] = split_by_task,
) -> tuple[Figure, np.ndarray]:
    """Each group's mean over the episodes that end within `num_timesteps`, as from `plot_util.plot_results`."""
    _check_axes(xaxis, yaxis)
    limit = conform("num_timesteps", None if num_timesteps == math.inf else num_timesteps, Positive | None) or math.inf

    def curve_of(result: plot_util.Result) -> _Curve:
        assert result.monitor is not None
        return ts2xy(result.monitor[result.monitor["l"].cumsum() <= limit], xaxis, yaxis)

    figure, axes = plot_util.plot_results(
        plot_util.load_results(dirs, enable_progress=False),
        xy_fn=curve_of,
        split_fn=split_fn,
        average_group=True,
        smooth_step=4,
        xlabel=xaxis,
        ylabel=yaxis,
    )
    figure.suptitle(printable(title), **AS_TEXT)
    return figure, axes


def main(args: Sequence[str] | None = None) -> None:
    parser = Parser(prog="python -m baselines.results_plotter", description="Plot the episodes of runs.")
    add = parser.add_argument
    add("--dirs", nargs="+", default=["./log"], help="folders with runs in or below them (default: ./log)")
    add("--num_timesteps", type=float, default=1e7, help="leave out the episodes after this step (default: 1e7)")
    add("--xaxis", choices=POSSIBLE_X_AXES, default=X_TIMESTEPS)
    add("--yaxis", choices=[Y_REWARD, Y_TIMESTEPS], default=Y_REWARD)
    add("--task_name", default="Breakout", help="the picture's title (default: Breakout)")
    add("-o", "--output", help="a .png, .svg or .pdf file (default: a window or, without a display, curves.png)")
    with exiting_on_bad_input(), printing_warnings():
        options = parser.parse(sys.argv[1:] if args is None else args)
        if options.output is not None:
            check_picture_path(options.output)
        figure, _ = plot_results(options.dirs, options.num_timesteps, options.xaxis, options.yaxis, options.task_name)
        if options.output is None and figure.canvas.required_interactive_framework:
            plt.show()
        else:
            output = options.output or "curves.png"
            check_picture_path(output)
            save_picture(figure, output)
            print(f"Saved {printable(output)}")
        plt.close(figure)


def _check_axes(xaxis: str, yaxis: str) -> None:
    conform("xaxis", xaxis, Literal["timesteps", "episodes", "walltime_hrs"])
    conform("yaxis", yaxis, Literal["reward", "timesteps"])


if __name__ == "__main__":
    main()
