import enum
import io
import json
import math
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from baselines import UsageError, logger


def write(folder, formats, *rows):
    with logger.scoped_configure(folder, formats):
        for row in rows:
            logger.logkvs(row)
            logger.dumpkvs()


def names_in(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def test_table_is_sorted_rounded_and_cut():
    stream = io.StringIO()
    logger.HumanOutputFormat(stream).writekvs({"B": 1234.5, "a": "x" * 31, "c": np.float32(0.5)})
    assert stream.getvalue().splitlines() == [
        "-" * 38,
        "| a | " + "x" * 27 + "... |",
        "| B | " + "1.23e+03".ljust(30) + " |",
        "| c | " + "0.5".ljust(30) + " |",
        "-" * 38,
    ]


def test_default_formats_and_folder_come_from_the_environment(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("OPENAI_LOGDIR", str(tmp_path / "a"))
    logger.info("hello", 1)
    assert logger.get_dir() == str(tmp_path / "a")
    assert names_in(tmp_path / "a") == ["log.txt", "progress.csv"]
    assert (tmp_path / "a/log.txt").read_text() == "hello 1\n"
    assert capsys.readouterr().out.endswith("hello 1\n")
    logger.get_current().close()
    monkeypatch.setenv("OPENAI_LOG_FORMAT", "json, csv")
    logger.configure(tmp_path / "b", log_suffix="-eval")
    assert names_in(tmp_path / "b") == ["progress-eval.csv", "progress-eval.json"]


def test_without_a_folder_a_temporary_one_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    logger.configure()
    assert Path(logger.get_dir()).parent == tmp_path
    assert Path(logger.get_dir()).name.startswith("openai-20")


def test_dump_returns_the_row_and_clears_it(tmp_path):
    logger.configure(tmp_path, [])
    logger.record_tabular("last", 1)
    logger.logkv("last", 2)
    logger.logkv("mean", math.nan)
    for value in (1, 2, 6):
        logger.logkv_mean("mean", value)
    assert logger.dump_tabular() == {"last": 2, "mean": 3}
    assert logger.getkvs() == {}
    logger.logkv_mean("mean", 10)
    assert logger.dumpkvs() == {"mean": 10}


def test_levels(tmp_path):
    logger.configure(tmp_path, ["log", "csv"])
    for level in (logger.DEBUG, logger.INFO, logger.WARN, logger.ERROR, logger.DISABLED):
        logger.set_level(level)
        for say in (logger.debug, logger.info, logger.warn, logger.error):
            say(say.__name__[0])
    logger.logkv("a", 1)
    logger.dumpkvs()
    assert (tmp_path / "log.txt").read_text().replace("\n", "") == "diwe" + "iwe" + "we" + "e"
    assert logger.read_csv(tmp_path / "progress.csv").empty


def test_profiles_add_up_even_after_an_error(tmp_path, monkeypatch):
    logger.configure(tmp_path, [])
    with monkeypatch.context() as patch:
        patch.setattr(time, "perf_counter", iter([0, 2, 10, 13]).__next__)
        assert logger.profile("work")(abs)(-4) == 4
        with pytest.raises(KeyError), logger.profile_kv("work"):
            raise KeyError
    assert logger.getkvs() == {"wait_work": 5}


def test_scope_and_reset_restore_the_earlier_logger(tmp_path):
    logger.configure(tmp_path / "outer", ["csv"])
    with pytest.raises(KeyError), logger.scoped_configure(tmp_path / "inner", ["csv"]):
        assert logger.get_dir() == str(tmp_path / "inner")
        raise KeyError
    assert logger.get_dir() == str(tmp_path / "outer")
    logger.reset()
    assert logger.Logger.CURRENT is logger.Logger.DEFAULT


def test_own_outputs_get_only_their_kind():
    class Rows(logger.KVWriter, list):
        writekvs = list.append

    class Lines(logger.SeqWriter, list):
        writeseq = list.append

    rows, lines = Rows(), Lines()
    own = logger.Logger(None, [rows, lines])
    own.logkv("a", 1)
    own.dumpkvs()
    own.log("b", 2)
    assert (rows, lines) == ([{"a": 1}], [["b", "2"]])


def test_csv_appends_new_keys_sorted_and_quotes_commas(tmp_path):
    write(tmp_path, ["csv"], {"z": 1, "b": "x, y"}, {"c": 0.5, "a,": 2, "z": 3})
    assert (tmp_path / "progress.csv").read_bytes() == b'b,z,"a,",c\n"x, y",1,,\n,3,2,0.5\n'


def test_json_has_one_object_a_line(tmp_path):
    write(tmp_path, ["json"], {"a": np.int8(1), "b": np.eye(1)}, {"c": {np.int64(1): Path("p")}})
    lines = (tmp_path / "progress.json").read_text().splitlines()
    assert list(map(json.loads, lines)) == [{"a": 1, "b": [[1.0]]}, {"c": {"1": "p"}}]


@pytest.mark.parametrize("format", ["csv", "json"])
def test_numpy_values_enums_and_long_arrays_read_back(tmp_path, format):
    level, array = enum.IntEnum("Level", "LOW").LOW, np.arange(40_000)
    write(tmp_path, [format], {"array": array}, {"flag": np.True_, "level": level, "x": np.float32(0.1)})
    table = getattr(logger, f"read_{format}")(tmp_path / f"progress.{format}")
    assert table["array"][0] == array.tolist()
    assert (table["flag"][1], table["level"][1], table["x"][1]) == (True, 1, float(np.float32(0.1)))


def test_an_earlier_run_is_kept_and_left_alone_until_the_first_write(tmp_path):
    write(tmp_path, ["csv", "tensorboard"], {"a": 1}, {"a": 2})
    logger.configure(tmp_path, ["csv", "tensorboard"])
    assert names_in(tmp_path) == ["progress.csv", "tb"]
    logger.logkv("a", 3)
    logger.dumpkvs()
    for folder, expected in ((tmp_path, [3]), (tmp_path / ".previous/1", [1, 2])):
        assert logger.read_csv(folder / "progress.csv")["a"].tolist() == expected
        assert logger.read_tb(folder / "tb")["a"].tolist() == expected


def test_tensorboard_itself_reads_our_events(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    write(tmp_path, ["tensorboard"], {"b": 0.5, "note": "né"}, {"a": 7, "b": np.float32(-2)})
    events = EventAccumulator(str(tmp_path / "tb")).Reload()
    assert [(event.step, event.value) for event in events.Scalars("b")] == [(1, 0.5), (2, -2)]
    table = logger.read_tb(tmp_path)
    assert list(table) == ["a", "b", "note"]
    np.testing.assert_array_equal(table[["a", "b"]], [[np.nan, 0.5], [7, -2]])
    assert table["note"][0] == "né"


@pytest.mark.parametrize("cut", [1, 10, 30, 36])
def test_a_half_written_event_is_dropped(tmp_path, cut):
    write(tmp_path, ["tensorboard"], {"a": 1}, {"a": 2})
    (file,) = (tmp_path / "tb").iterdir()
    file.write_bytes(file.read_bytes()[:-cut])
    with pytest.warns(UserWarning, match="half-written"):
        assert logger.read_tb(file)["a"].tolist() == [1]


def test_bad_formats_are_refused_before_any_file_is_made(tmp_path, monkeypatch):
    with pytest.raises(UsageError, match="Did you mean json"):
        logger.configure(tmp_path / "run", ["csv", "jsn"])
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    with pytest.raises(UsageError, match=r'pip install "\.\[tensorboard\]"'):
        logger.configure(tmp_path / "run", ["csv", "tensorboard"])
    assert not (tmp_path / "run").exists()


def test_a_file_in_place_of_the_folder_is_refused(tmp_path):
    (tmp_path / "file").write_text("mine")
    with pytest.raises(UsageError, match="Can't write in"):
        logger.configure(tmp_path / "file")


@pytest.mark.parametrize("read", [logger.read_csv, logger.read_json, logger.read_tb])
def test_readers_name_a_missing_file(tmp_path, read):
    with pytest.raises(UsageError, match="absent"):
        read(tmp_path / "absent")


def test_logging_is_light_and_nothing_imports_tensorflow(tmp_path):
    script = """
import sys
from baselines import bench, logger
assert not {"pandas", "matplotlib", "tensorboard"} & set(sys.modules)
logger.configure("run", ["csv", "tensorboard"])
logger.logkv("eprewmean", 2)
logger.dumpkvs()
assert logger.read_tb("run")["eprewmean"][0] == 2
from baselines import __main__, results_plotter
__main__.main(["plot", "run"])
assert not {"tensorflow", "keras"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=120)
    assert (tmp_path / "curves.png").exists()
