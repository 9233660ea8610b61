import io
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baselines import UsageError, logger
from baselines.common import plot_util
from tests.logs.runs import REFERENCE, make_run, needs_reference

quick = settings(derandomize=True, deadline=None, max_examples=60, database=None)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def result(name, returns):
    return plot_util.Result(pd.DataFrame({"r": returns, "l": 10}), dirname=name)


def legend_of(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


@quick
@given(st.lists(st.floats(-1e3, 1e3), max_size=12), st.integers(1, 8), st.booleans(), st.booleans())
def test_smooth_is_a_box_mean(y, radius, is_causal, valid_only):
    before, after = (radius - 1, 0) if is_causal else (radius, radius)
    windows = [y[max(i - before, 0) : i + after + 1] for i in range(len(y))]
    expected = [np.nan if valid_only and len(window) <= before + after else np.mean(window) for window in windows]
    smoothed = plot_util.smooth(y, radius, "causal" if is_causal else "two_sided", valid_only)
    np.testing.assert_allclose(smoothed, expected, atol=1e-9)


def test_causal_smoothing_at_radius_one_changes_nothing():
    assert plot_util.smooth([1, 5, 2], 1, "causal").tolist() == [1, 5, 2]


@quick
@given(st.lists(st.integers(0, 40), min_size=1, max_size=20), st.integers(2, 21), st.floats(0.5, 4), st.booleans())
def test_emas_match_their_formula(xs, n, decay_steps, is_symmetric):
    x, y = np.array(xs), np.cos(np.arange(len(xs)))
    distances = np.linspace(10, 30, n)[:, None] - x
    weights = np.exp(-abs(distances) / (20 / (n - 1) * decay_steps)) * ((distances >= 0) | is_symmetric)
    ema = plot_util.symmetric_ema if is_symmetric else plot_util.one_sided_ema
    _, means, sums = ema(x, y, 10, 30, n, decay_steps)
    np.testing.assert_allclose(sums, weights.sum(axis=1))
    expected = [row @ y / row.sum() if row.sum() >= 1e-8 else np.nan for row in weights]
    np.testing.assert_allclose(means, expected, atol=1e-9)


def test_symmetric_ema_has_default_bounds_and_skips_nan():
    grid, means, _ = plot_util.symmetric_ema([2, 3, 4], [0, np.nan, 6], n=3)
    assert (grid.tolist(), means[1]) == ([2, 3, 4], pytest.approx(3))


def test_runs_are_found_once_and_damage_hides_none(tmp_path, capsys):
    make_run(tmp_path / "a/deep-1", [1, 2], metadata={"seed": 1}, progress="x\n3\n")
    make_run(tmp_path / "a/deep-1/.previous/1", [9])
    (tmp_path / "a/loop").symlink_to(tmp_path / "a")
    (make_run(tmp_path / "b", [4], progress="x,x\n1,2\n") / "metadata.json").write_text("{")
    (make_run(tmp_path / "c", []) / "monitor.csv").write_text("")
    with pytest.warns(UserWarning) as caught:
        first, second = plot_util.load_results([tmp_path, tmp_path / "b"], verbose=True)
    assert len(caught) == 3
    assert (first.monitor["r"].tolist(), first.progress["x"].tolist(), first.metadata) == ([1, 2], [3], {"seed": 1})
    assert (Path(second.dirname).name, second.progress, second.metadata) == ("b", None, None)
    assert f"Skipped {tmp_path / 'c'}" in capsys.readouterr().out
    assert plot_util.load_results(tmp_path / "a", enable_monitor=False)[0].monitor is None
    assert plot_util.load_results(str(tmp_path / "a"), enable_progress=False)[0].progress is None


def test_seeds_share_a_panel_by_default():
    _, axes = plot_util.plot_results([result("x/b-c-1", [1, 3]), result("x/b-c-22/", [5]), result("a", [1])])
    assert [(panel.get_title(), len(panel.lines)) for panel in axes[:, 0]] == [("a", 1), ("b-c", 2)]
    assert axes[1, 0].lines[0].get_xydata().tolist() == [[10, 2], [20, 2]]


@pytest.mark.parametrize(
    ("std", "error", "reaches"), [(True, True, [2**0.5, 2]), (True, False, [2]), (False, False, [])]
)
def test_a_group_has_a_mean_and_bands_over_its_common_range(std, error, reaches):
    runs = [result("a-1", [1] * 5), result("a-2", [5] * 9)]
    _, [[axes]] = plot_util.plot_results(runs, average_group=True, shaded_std=std, shaded_err=error, resample=7)
    np.testing.assert_allclose(axes.lines[0].get_xydata(), np.c_[np.linspace(10, 50, 7), [3] * 7])
    assert [band.get_paths()[0].vertices[:, 1].max() - 3 for band in axes.collections] == pytest.approx(reaches)
    assert legend_of(axes) == ["a (2)"]


@pytest.mark.parametrize(("tiling", "shape"), [("vertical", (3, 1)), ("horizontal", (1, 3)), ("symmetric", (2, 2))])
def test_layout_options(tiling, shape):
    runs = [result(name, [1, 2]) for name in "abc"]
    figure, axes = plot_util.plot_results(
        runs, tiling=tiling, figsize=(9, 7), legend_outside=True, xlabel="X", ylabel="Y"
    )
    first = axes[0, 0]
    assert (axes.shape, figure.get_size_inches().tolist()) == (shape, [9, 7])
    assert (first.get_xlabel(), first.get_ylabel()) == ("X", "Y")
    assert first.get_legend().get_window_extent().x0 >= first.get_window_extent().x1


def test_resampling_uses_smooth_step():
    _, [[axes]] = plot_util.plot_results(
        [result("a", [])], xy_fn=lambda r: (None, [0, 9, 3]), resample=5, smooth_step=3
    )
    np.testing.assert_allclose(
        axes.lines[0].get_ydata(), plot_util.symmetric_ema([0, 1, 2], [0, 9, 3], None, None, 5, 3)[1]
    )


def test_names_stay_text_and_empty_runs_are_left_out():
    with pytest.warns(UserWarning, match="new has no point"):
        figure, [[axes]] = plot_util.plot_results([result(r"_$\nope$", [1]), result("new", [])])
    figure.savefig(io.BytesIO())
    assert legend_of(axes) == [r"_$\nope$"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot_util.smooth([1], 1, "casual"), "'causal'"),
        (lambda: plot_util.one_sided_ema([1, 2], [1]), "one length"),
        (lambda: plot_util.plot_results([]), "nothing to plot"),
        (lambda: plot_util.plot_results([], tiling="round"), "'symmetric'"),
        (lambda: plot_util.load_results("absent"), "no folder absent"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(UsageError, match=message):
        call()


@needs_reference
@pytest.mark.filterwarnings("error")
def test_openai_baselines_runs_load_and_plot():
    results = plot_util.load_results(REFERENCE)
    for run in results:
        from_json = logger.read_json(Path(run.dirname, "progress.json"))
        pd.testing.assert_frame_equal(run.progress, from_json, check_like=True, check_dtype=False)
    _, [[axes]] = plot_util.plot_results(results, average_group=True, split_fn=lambda r: "")
    assert legend_of(axes) == ["a2c (1)", "deepq (1)", "ppo2 (2)"]
    assert axes.lines[2].get_ydata()[-1] > 400
