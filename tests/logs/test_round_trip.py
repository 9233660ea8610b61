import csv
import math
import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from baselines import logger

AWKWARD = [
    "",
    " ",
    "=1+1",
    "-2",
    "@x",
    "007",
    "1,5",
    "nan",
    "NA",
    "True",
    "[1]",
    "# {",
    "'",
    '"',
    "sep=;",
    "Mar 3",
    "\0",
]
texts = st.sampled_from(AWKWARD) | st.text("a1 ,;.\t\r\n\"'=#é\ufeff\ud800", max_size=5) | st.text(max_size=8)
scalars = texts | st.integers() | st.floats() | st.booleans() | st.none()
parts = texts | st.integers() | st.floats(allow_nan=False)
values = scalars | st.lists(parts, max_size=3) | st.dictionaries(texts, parts, max_size=2)
tables = st.lists(texts, min_size=1, max_size=4).flatmap(
    lambda keys: st.lists(st.dictionaries(st.sampled_from(keys), values, min_size=1), min_size=1, max_size=4)
)


def written(folder, format, rows):
    output = logger.make_output_format(format, folder)
    for row in rows:
        output.writekvs(row)
    output.close()
    return Path(folder, f"progress.{format}")


@pytest.mark.filterwarnings("ignore:.*is no number")
@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(rows=tables)
@example(rows=[{"a": None}, {"a": 2**53 + 1}, {"a": 0.1 + 0.2}])
@example(rows=[{text: text} for text in AWKWARD])
def test_every_key_and_value_reads_back(rows):
    with tempfile.TemporaryDirectory() as folder:
        check_holds(logger.read_csv(written(folder, "csv", rows)), rows)
        check_holds(logger.read_json(written(folder, "json", rows)), rows)


def check_holds(table, rows):
    assert set(table) == {key for row in rows for key in row}
    for key in table:
        for row, read in zip(rows, table[key].tolist(), strict=True):
            logged = row.get(key)
            if logged is None or logged != logged:
                assert math.isnan(read)
            else:
                assert read == logged
                assert isinstance(read, bool) == isinstance(logged, bool)


@settings(derandomize=True, deadline=None, database=None)
@given(key=texts, text=texts)
def test_a_spreadsheet_takes_no_text_for_a_formula_or_a_number(key, text):
    with tempfile.TemporaryDirectory() as folder:
        path = written(folder, "csv", [{key: text}])
        with open(path, newline="", encoding="utf-8") as file:
            cells = [cell for row in csv.reader(file) for cell in row]
    assert len(cells) == 2
    assert not any(re.match(r"[-+=@\s\d.($]|(true|false|mar 3)?$", cell, re.IGNORECASE) for cell in cells)


def test_the_algorithms_keys_are_written_bare(tmp_path):
    keys = ["% time spent exploring", "loss/value_loss", "mean 100 episode reward"]
    assert written(tmp_path, "csv", [dict.fromkeys(keys, 1)]).read_text().splitlines()[0] == ",".join(keys)
