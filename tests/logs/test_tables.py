import csv
import io

import pandas as pd
import pytest

from baselines import UsageError, bench, logger

COMMENT = '# {"t_start": 100.5, "env_id": "Pole-v1"}'
TABLE = "r,l,t\n-1.5,10,0.25\n2.0,2000,1.125\n1234.5,30,12.5\n"
EXPECTED = {"r": [-1.5, 2.0, 1234.5], "l": [10, 2000, 30], "t": [0.25, 1.125, 12.5]}


def resaved(text, mark=".", **dialect):
    """As a spreadsheet saves it: split at the commas, padded, and quoted again."""
    rows = [
        [cell.replace(".", mark) if "#" not in cell else cell for cell in row] for row in csv.reader(io.StringIO(text))
    ]
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(row + [""] * (4 - len(row)) for row in rows)
    return out.getvalue()


CHANGES = {
    "none": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr cr lf": lambda text: text.replace("\n", "\r\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without bom": lambda text: text.encode("utf-16-be"),
    "unicode text": lambda text: resaved(text, delimiter="\t").encode("utf-16"),
    "resaved": resaved,
    "all quoted": lambda text: resaved(text, quoting=csv.QUOTE_ALL),
    "decimal commas": lambda text: resaved(text, ",", delimiter=";"),
    "quoted decimal commas": lambda text: resaved(text, ","),
    "thousands points": lambda text: (
        resaved(text, ",", delimiter=";").replace("2000", "2.000").replace("1234", "1.234")
    ),
    "thousands commas": lambda text: text.replace("2000", '"2,000"').replace("1234.5", '"1,234.5"'),
    "some decimal commas": lambda text: resaved(text, delimiter=";").replace("-1.5", "-1,5").replace("1.125", "1.1250"),
    "separator hint": lambda text: "sep=;\n" + resaved(text, delimiter=";"),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n \n,,\n"),
    "spaces": lambda text: text.replace(",", " , "),
    "quoted comment": lambda text: text.replace(COMMENT, '"' + COMMENT.replace('"', '""') + '",,'),
    "zeros at the end": lambda text: text + "\0" * 9,
}


def save(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_resaved_files_read_as_the_clean_ones(tmp_path, change):
    assert logger.read_csv(save(tmp_path / "progress.csv", change(TABLE))).to_dict("list") == EXPECTED
    save(tmp_path / "monitor.csv", change(f"{COMMENT}\n{TABLE}"))
    episodes = bench.load_results(tmp_path)
    assert episodes.to_dict("list") == {"index": [0, 1, 2], **EXPECTED}
    assert episodes.headers == [{"t_start": 100.5, "env_id": "Pole-v1"}]


def test_a_monitor_needs_no_comment_and_may_be_in_capitals(tmp_path):
    save(tmp_path / "MONITOR.CSV", TABLE.upper())
    assert bench.load_results(tmp_path)[["r", "l", "t"]].to_dict("list") == EXPECTED


def test_a_file_of_plain_numbers_reads_as_it_does_with_quotes(tmp_path):
    plain = "whole,mixed,float\n1,2,3.0\n-4,0.30000000000000004,nan\n"
    table = logger.read_csv(save(tmp_path / "a.csv", plain))
    quoted = logger.read_csv(save(tmp_path / "b.csv", plain.replace("whole", '"whole"')))
    pd.testing.assert_frame_equal(table, quoted, check_exact=True)
    assert table.dtypes.tolist() == ["int64", "float64", "float64"]


def test_windows_code_page(tmp_path):
    assert list(logger.read_csv(save(tmp_path / "a.csv", "durée\n1\n".encode("cp1252")))) == ["durée"]


@pytest.mark.parametrize("rest", ["4", "4.0,40", "4.0,40\n", "4.0,40,", "4.0,40,1", "4.0,40,13.", '4.0,40,"a\nb'])
def test_a_half_written_row_is_dropped(tmp_path, rest):
    with pytest.warns(UserWarning, match=r"progress\.csv, row 5: half-written"):
        assert logger.read_csv(save(tmp_path / "progress.csv", TABLE + rest)).to_dict("list") == EXPECTED


def test_a_whole_row_without_a_line_end_is_kept(tmp_path):
    with pytest.warns(UserWarning, match="row 4: kept"):
        assert logger.read_csv(save(tmp_path / "progress.csv", TABLE.rstrip())).to_dict("list") == EXPECTED


def test_a_half_written_json_line_is_dropped(tmp_path):
    with pytest.warns(UserWarning, match="row 2: half-written"):
        table = logger.read_json(save(tmp_path / "progress.json", '\ufeff{"a": 1}\r\n{"a": "é'.encode()[:-1]))
    assert table.to_dict("list") == {"a": [1]}


@pytest.mark.parametrize(
    ("row", "warning", "count"),
    [
        ("1,2,3,4", "row 2: more cells", 3),
        ("1,2", "row 2: fewer cells", 4),
        ("#REF!,2,3", "row 2: '#REF!' under 'r'", 4),
    ],
)
def test_a_damaged_row_is_named_and_hides_no_other(tmp_path, row, warning, count):
    with pytest.warns(UserWarning, match=warning):
        table = logger.read_csv(save(tmp_path / "progress.csv", TABLE.replace("\n", f"\n{row}\n", 1)))
    assert len(table) == count
    assert table.tail(3).to_dict("list") == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a;b\n1.234;5\n", "1.234, whose '.' could mark decimals or thousands"),
        ("a\tb\n1,234\t5\n", "1,234, whose ',' could mark"),
        ("a;b\n0.5;22.235.294\n", "22.235.294, whose"),
        ("a,b\n1,5,2,5\n", "row 2 has 4 cells, but row 1 names 2"),
        ("My run,,\n" + TABLE, "Delete any title"),
        ("a,a\n1,2\n", "two columns 'a'"),
        ("1,2\n3,4\n", "numbers, not column names"),
        ('a,b\n"1"2,3\n4,5\n', "row 2 has a stray quotation mark"),
        (b"PK\x03\x04", "Save it as CSV"),
        (b"\x89\x01\x00\x00\x07", "binary data"),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_name_and_the_cause(tmp_path, content, cause):
    with pytest.raises(UsageError, match=rf"progress\.csv.*{cause}"):
        logger.read_csv(save(tmp_path / "progress.csv", content))
