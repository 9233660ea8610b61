"""Logs that a spreadsheet or an editor saved again, and a resume after that."""

import contextlib
import re
from pathlib import Path

import pytest

from baselines import RunOptions, UsageError, bench, logger
from baselines._logs.marks import cut_logs_back, mark_logs
from tests import toy
from tests.support import read_rows

SHELF = Path("run/.previous/after-step-30")
NOTE = 'a, "b"; c'


def log(steps):
    """A monitor's start time is the first step, so that `t` in the file is the step and a half."""
    with logger.scoped_configure("run", ["csv", "json"]):
        writer = bench.ResultsWriter("run/0", {"t_start": 1e9 + steps[0] - 10, "env_id": "A-v0"}, ["won"])
        for step in steps:
            logger.logkvs({"loss": 1 / step, "note": NOTE, "total_timesteps": step} | ({"z": 1} if step == 10 else {}))
            logger.dumpkvs()
            writer.write_row({"r": -step / 8, "l": step, "t": step - steps[0] + 10.5, "won": 1})
        writer.close()


def stop_after_a_checkpoint(later):
    log([10, 20, 30])
    Path("run/checkpoints/step-30").mkdir(parents=True)
    Path("run/checkpoints/step-30/run.safetensors").touch()
    marks = mark_logs(Path("run"))
    if later:
        log(later)
    return marks


def on_rows(change):
    """An edit of the lines below a table's head."""

    def edit(text):
        lines = text.splitlines(keepends=True)
        head = 2 if text.startswith("#") else 0 if text.startswith("{") else 1
        return "".join(lines[:head] + change(lines[head:]))

    return edit


def on_cells(change, separator=","):
    def edit_line(line):
        return separator.join(change(re.split(r',(?=(?:[^"]*"[^"]*")*[^"]*$)', line)))

    return lambda text: "".join(f"{line if line[0] in '#{' else edit_line(line)}\n" for line in text.splitlines())


def as_excel(text):
    if text.startswith("{"):
        return text.replace("\n", "\r\n")
    if text.startswith("#"):
        comment, text = text.split("\n", 1)
        text = '"' + comment.replace('"', '""') + '",,,\n' + text
    return f"\ufeffMy run,,,\n{text}".replace("\n", "\r\n")


def as_german_excel(text):
    return on_cells(lambda cells: [cell.replace(".", ",") for cell in cells], ";")(text)


EDITS = {
    "unchanged": lambda text: text,
    "title": as_excel,
    "cr": lambda text: text.replace("\n", "\r"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "no-last-line-end": lambda text: text[:-1],
    "blank-rows": lambda text: "\n" + text.replace("\n", "\n\n"),
    "no-empty-last-cells": lambda text: text.replace(",\n", "\n"),
    "sorted": on_rows(lambda rows: rows[::-1]),
    "columns-moved": on_cells(lambda cells: cells[::-1]),
    "column-removed": on_cells(lambda cells: cells[:-1]),
}


def save_again(edit):
    saved = {}
    for name in ("progress.csv", "progress.json", "0.monitor.csv"):
        data = edit(Path("run", name).read_text())
        saved[name] = data if isinstance(data, bytes) else data.encode()
        Path("run", name).write_bytes(saved[name])
    return saved


def check_whole(steps):
    for table in (logger.read_csv("run/progress.csv"), logger.read_json("run/progress.json")):
        assert table[["total_timesteps", "loss", "note"]].values.tolist() == [[step, 1 / step, NOTE] for step in steps]
    episodes = bench.load_results("run")
    assert episodes[["r", "l", "t"]].values.tolist() == [[-step / 8, step, step + 0.5] for step in steps]
    assert episodes["won"].iloc[-1] == 1 and episodes.headers[0]["env_id"] == "A-v0"


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("later", "only_line_counts"),
    [([], False), ([40, 50], False), ([40, 50], True)],
    ids=["stopped", "crashed", "version 1"],
)
@pytest.mark.parametrize("edit", EDITS)
def test_each_row_is_there_once_and_a_rewritten_file_is_kept(edit, only_line_counts, later):
    marks = stop_after_a_checkpoint(later)
    if only_line_counts:
        marks = {name: mark["lines"] for name, mark in marks.items()}
    saved = save_again(EDITS[edit])
    with pytest.warns(match="fewer cells") if edit == "no-empty-last-cells" else contextlib.nullcontext():
        notices = "\n".join(cut_logs_back(Path("run"), marks, SHELF, 30))
    assert "lost" not in notices
    for name, data in saved.items():
        is_rewritten = not data.startswith(Path("run", name).read_bytes())
        assert is_rewritten == (f"{name} is rewritten" in notices)
        assert not is_rewritten or (SHELF / name).read_bytes() == data
    log([40, 50, 60])
    check_whole([10, 20, 30, 40, 50, 60])


def test_rows_after_the_checkpoint_dont_take_the_place_of_deleted_ones():
    marks = stop_after_a_checkpoint([40, 50])
    save_again(on_rows(lambda rows: rows[1:]))
    assert "progress.csv has lost rows" in "".join(cut_logs_back(Path("run"), marks, SHELF, 30))
    assert logger.read_csv("run/progress.csv")["total_timesteps"].tolist() == [20, 30]


def test_a_torn_row_whose_time_is_cut_short_is_not_taken_for_an_early_one():
    marks = stop_after_a_checkpoint([])
    Path("run/0.monitor.csv").write_text(Path("run/0.monitor.csv").read_text() + "-5.0,40,4")
    with pytest.warns(match="fewer cells"):
        cut_logs_back(Path("run"), {name: mark["lines"] for name, mark in marks.items()}, SHELF, 30)
    check_whole([10, 20, 30])


def test_an_added_row_of_units_pushes_out_no_other():
    marks = stop_after_a_checkpoint([40])
    path = Path("run/progress.csv")
    path.write_text(on_rows(lambda rows: ["nats,text,steps,count\n", *rows])(path.read_text()))
    cut_logs_back(Path("run"), marks, SHELF, 30)
    assert [row["total_timesteps"] for row in read_rows(path)] == ["steps", "10", "20", "30"]


def test_a_deleted_comment_comes_back():
    marks = stop_after_a_checkpoint([40])
    save_again(lambda text: re.sub("^#.*\n", "", text))
    cut_logs_back(Path("run"), marks, SHELF, 30)
    log([40])
    check_whole([10, 20, 30, 40])


@pytest.mark.filterwarnings("ignore:.*is rewritten")
def test_a_row_that_is_logged_before_the_resume_spoils_nothing():
    stop_after_a_checkpoint([])
    saved = save_again(as_excel)
    log([40])
    check_whole([10, 20, 30, 40])
    assert Path("run/.previous/1/progress.csv").read_bytes() == saved["progress.csv"]


@pytest.mark.parametrize("edit", [as_german_excel, lambda text: text.encode("utf-16")])
def test_a_file_in_another_form_is_refused_by_a_resume_and_kept_by_a_logger(edit):
    marks = stop_after_a_checkpoint([40])
    saved = save_again(edit)
    with pytest.raises(UsageError, match=r"Save it as .*Or move the file"):
        cut_logs_back(Path("run"), marks, SHELF, 30)
    assert {name: Path("run", name).read_bytes() for name in saved} == saved
    with pytest.warns(match="and a new one starts"):
        log([50])
    assert [path.read_bytes() for path in Path("run/.previous").glob("*/progress.csv")] == [saved["progress.csv"]]


def test_a_resume_refuses_semicolons_before_any_change_and_then_goes_on_with_a_live_logger(capsys):
    def learn(steps):
        options = RunOptions(resume=True, checkpoint_interval=32)
        toy.learn(env="CartPole-v1", total_timesteps=steps, seed=0, log_interval=1, options=options)

    def files():
        return {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}

    logger.configure("run", ["stdout", "csv"])
    learn(64)
    path = Path("run/progress.csv")
    losses, text = logger.read_csv(path)["loss/value_loss"].tolist(), path.read_text()
    path.unlink()  # a spreadsheet makes a new file
    path.write_text(as_german_excel(text))
    before = files()
    with pytest.raises(UsageError, match=r"progress\.csv has semicolons.*Or move the file"):
        learn(128)
    assert files() == before
    path.write_text(as_excel(text))
    learn(128)
    table = logger.read_csv(path)
    assert table["misc/total_timesteps"].tolist() == [32, 64, 96, 128]
    assert table["loss/value_loss"].tolist()[:2] == losses
    assert "progress.csv is rewritten" in capsys.readouterr().out
