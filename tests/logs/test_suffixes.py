"""Progress files with a suffix, in plots and reports."""

import shutil
from pathlib import Path

import pytest

from baselines import logger
from baselines.__main__ import main
from baselines._logs.files import LogWarning
from baselines.common.plot_util import default_xy_fn, load_results
from tests.report.runs import column, report, trained


def log(suffix, score, formats=("csv",), key="run/return", folder="runs/a-0"):
    logger.configure(folder, formats, log_suffix=suffix)
    for steps in (10, 20):
        logger.logkvs({"run/steps": steps, key: score})
        logger.dumpkvs()
    logger.reset()


def test_each_suffix_is_a_run_but_other_ranks_are_not(capsys):
    for suffix, score in {"-run1": 1, "-run2": 3, "-run1-rank001": 99, "-rank002": 99, "_big": 7}.items():
        log(suffix, score, ["csv", "json"], folder="runs/a")
    log("-checkpoint", 99, folder="runs/a/.ipynb_checkpoints")
    found = {Path(run.dirname).name: default_xy_fn(run)[1][-1] for run in load_results("runs")}
    assert found == {"a-run1": 1, "a-run2": 3, "a_big": 7}
    assert column(report()["score"]) == {"a": 2, "a_big": 7}
    main(["plot", "runs", "-o", "curves.svg"])
    assert "Plotted 3 runs" in capsys.readouterr().out and "a (2 runs)" in Path("curves.svg").read_text()


def test_the_monitor_files_go_with_one_run_at_most():
    trained("a-0", 5)
    log("-run1", 1)
    (run,) = load_results("runs")
    assert (run.dirname, len(run.monitor), len(run.progress), run.metadata["seed"]) == ("runs/a-0", 100, 2, 0)
    log("-run2", 2)
    with pytest.warns(LogWarning, match="nothing tells which"):
        assert [(run.monitor, run.metadata) for run in load_results("runs")] == [(None, None)] * 2
    assert len(load_results("runs", enable_progress=False)[0].monitor) == 100
    log("", 3)
    assert [run.monitor is not None for run in load_results("runs")] == [True, False, False]


def test_logs_without_returns_do_not_hide_the_episodes():
    trained("a-0", 5)
    log("-actor", 1, key="loss")
    log("-critic", 2, key="loss")
    assert column(report()["score"]) == {"ppo2": 5}


@pytest.mark.parametrize("suffix", ["", "-run1"])
@pytest.mark.parametrize("mark", [" (1)", "(1)", " - Copy", " - Kopie (2)", " copy 2", "-Copy1", "_backup", "-1"])
def test_a_copy_is_no_further_run(suffix, mark):
    log(suffix, 1)
    original = Path(f"runs/a-0/progress{suffix}.csv")
    copy = shutil.copy(original, original.with_stem(original.stem + mark))
    original.write_text(original.read_text() + "2,30\n")
    if mark != "-1":  # which only its rows give away
        copy.write_text(copy.read_text().replace("10", "10.0"))
    with pytest.warns(LogWarning, match="looks like a copy"):
        (run,) = load_results("runs")
    assert len(run.progress) == 3
