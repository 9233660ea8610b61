import os
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from baselines import UsageError, results_plotter
from tests.logs.runs import make_run


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize(
    ("xaxis", "yaxis", "expected"),
    [
        (results_plotter.X_TIMESTEPS, results_plotter.Y_REWARD, [[10, 30], [1, 2]]),
        (results_plotter.X_EPISODES, results_plotter.Y_TIMESTEPS, [[0, 1], [10, 20]]),
        (results_plotter.X_WALLTIME, results_plotter.Y_REWARD, [[0.5, 2], [1, 2]]),
    ],
)
def test_ts2xy(xaxis, yaxis, expected):
    episodes = pd.DataFrame({"r": [1, 2], "l": [10, 20], "t": [1800, 7200]})
    np.testing.assert_array_equal(results_plotter.ts2xy(episodes, xaxis, yaxis), expected)
    with pytest.raises(UsageError, match="walltime_hrs"):
        results_plotter.ts2xy(episodes, "days", yaxis)


def test_windows():
    assert results_plotter.rolling_window(np.arange(4), 3).tolist() == [[0, 1, 2], [1, 2, 3]]
    np.testing.assert_array_equal(results_plotter.window_func([1, 2, 3], [2, 4, 8], 2, np.mean), [[2, 3], [3, 6]])


def test_plot_curves_takes_long_and_short_runs():
    steps = np.arange(101)
    (axes,) = results_plotter.plot_curves([(steps, steps), ([1], [2])], "timesteps", "reward", "Title").axes
    assert [line.get_xydata().tolist() for line in axes.lines] == [[[99, 49.5], [100, 50.5]], []]
    assert [len(dots.get_offsets()) for dots in axes.collections] == [101, 1]
    assert axes.get_title() == "Title"


def test_plot_results_splits_by_task_and_heeds_its_limit_and_title(tmp_path):
    make_run(tmp_path / "Pong-a-1", [1, 1, 1, 900])
    make_run(tmp_path / "Pong-a-2", [3, 3, 3, 900])
    make_run(tmp_path / "Qbert-a-1", [7, 7])
    figure, axes = results_plotter.plot_results([tmp_path], num_timesteps=30, title="Games")
    assert (figure.get_suptitle(), [panel.get_title() for panel in axes.flat]) == ("Games", ["Pong", "Qbert"])
    assert axes[0, 0].lines[0].get_xydata()[-1] == pytest.approx([30, 2])


def test_the_command_saves_a_picture_without_a_display(tmp_path):
    make_run(tmp_path / "log/Pong-1", [1, 2, 3])
    environment = {key: value for key, value in os.environ.items() if "DISPLAY" not in key}
    environment |= {} if sys.platform == "linux" else {"MPLBACKEND": "agg"}
    subprocess.run(
        [sys.executable, "-m", "baselines.results_plotter"], cwd=tmp_path, env=environment, check=True, timeout=120
    )
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_the_flags_reach_the_picture(tmp_path):
    make_run(tmp_path / "Pong-1", [1, 2, 3])
    output = tmp_path / "a.svg"
    results_plotter.main(
        ["--dirs", str(tmp_path), "--xaxis=episodes", "--yaxis=timesteps", "--task_name=T1", f"-o{output}"]
    )
    assert all(f">{text}<" in output.read_text() for text in ("episodes", "timesteps", "T1"))
