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


def titled(title):
    return lambda text: f"{title}\n{text}"


CHANGES = {
    "none": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr cr lf": lambda text: text.replace("\n", "\r\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "resaved": resaved,
    "all quoted": lambda text: resaved(text, quoting=csv.QUOTE_ALL),
    "separator hint": titled("sep=,"),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n \n,,\n"),
    "spaces": lambda text: text.replace(",", " , "),
    "quoted comment": lambda text: text.replace(COMMENT, '"' + COMMENT.replace('"', '""') + '",,'),
    "zeros at the end": lambda text: text + "\0" * 9,
    "typographic minus": lambda text: text.replace("-1.5", "\N{MINUS SIGN}1.5"),
    "title": titled("My run"),
    "title as a sentence": titled('Run 3; "PPO", on CartPole, seed 0, 2024, a 12" pole'),
    "title in a spreadsheet": lambda text: resaved(titled('"PPO, seed 1"\n')(text)),
    "title below the comment": lambda text: text.replace("r,l,t", "Episodes\nr,l,t"),
    "title and spaces": lambda text: "My run\n" + text.replace(",", ", "),
    "groups of columns": titled("Score,Effort,"),
    "details of an export": titled("# Exported: 2024-05-01\nseed,0"),
}
SAVE_AGAIN = "Save it as CSV with commas between the cells, decimal points and no thousands separators"
SEMICOLONS, TABS = (f"has {name} between its cells. {SAVE_AGAIN}" for name in ("semicolons", "tabs"))
ENCODING = "is not UTF-8 text.*Save it as UTF-8"
REFUSED = {
    "utf-16": (lambda text: text.encode("utf-16"), ENCODING),
    "utf-16 without bom": (lambda text: text.encode("utf-16-be"), ENCODING),
    "windows code page": (lambda text: f"Durée\n{text}".encode("cp1252"), ENCODING),
    "workbook": (lambda text: b"PK\x03\x04\x14\0\x06\0" + text.encode(), ENCODING),
    "tabs": (lambda text: resaved(text, delimiter="\t"), TABS),
    "semicolons": (lambda text: resaved(text, delimiter=";"), SEMICOLONS),
    "quoted semicolons": (lambda text: resaved(text, delimiter=";", quoting=csv.QUOTE_ALL), SEMICOLONS),
    "decimal commas": (lambda text: resaved(text, ",", delimiter=";"), SEMICOLONS),
    "title and semicolons": (lambda text: "PPO, seed 1\n" + resaved(text, ",", delimiter=";"), SEMICOLONS),
    "quoted decimal commas": (lambda text: resaved(text, ","), f"'-1,5' has a decimal comma.*{SAVE_AGAIN}"),
    "bare decimal commas": (lambda text: text.replace(".", ","), "has 5 cells.*write decimals with a point"),
    "thousands commas": (lambda text: text.replace("2000", '"2,000"'), f"'2,000' has .* thousands.*{SAVE_AGAIN}"),
    "thousands spaces": (lambda text: text.replace("1234", "1\xa0234"), f"234.5' has .* thousands.*{SAVE_AGAIN}"),
    "no names": (lambda text: text.replace("r,l,t\n", ""), "holds numbers, not column names. Start the table"),
    "names sorted last": (lambda text: text.replace("r,l,t\n", "") + "r,l,t\n", "holds numbers, not column names"),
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


@pytest.mark.parametrize(("change", "message"), REFUSED.values(), ids=REFUSED)
def test_other_forms_are_refused_with_the_cause_and_the_fix(tmp_path, change, message):
    with pytest.raises(UsageError, match=rf"progress\.csv.*{message}"):
        logger.read_csv(save(tmp_path / "progress.csv", change(TABLE)))
    save(tmp_path / "monitor.csv", change(f"{COMMENT}\n{TABLE}"))
    with pytest.raises(bench.LoadMonitorResultsError, match=rf"monitor\.csv.*{message}"):
        bench.load_results(tmp_path)


def test_a_title_that_looks_like_column_names(tmp_path):
    path = save(tmp_path / "monitor.csv", f"PPO,CartPole,final\n{TABLE}")
    assert bench.load_results(tmp_path)[["r", "l", "t"]].to_dict("list") == EXPECTED
    with pytest.warns(UserWarning, match="row 2: '.' under .* If it names the columns, delete row 1"):
        logger.read_csv(path)


def test_a_damaged_comment_is_told(tmp_path):
    save(tmp_path / "monitor.csv", f"{COMMENT[:-3]}\n{TABLE}")
    with pytest.warns(UserWarning, match="damaged comment"):
        assert bench.load_results(tmp_path)["r"].tolist() == EXPECTED["r"]


def test_a_monitor_needs_no_comment_and_may_be_in_capitals(tmp_path):
    save(tmp_path / "MONITOR.CSV", TABLE.upper())
    assert bench.load_results(tmp_path)[["r", "l", "t"]].to_dict("list") == EXPECTED


def test_a_file_of_plain_numbers_reads_as_it_does_with_quotes(tmp_path):
    plain = "whole,mixed,float\n1,2,3.0\n-4,0.30000000000000004,nan\n"
    table = logger.read_csv(save(tmp_path / "a.csv", plain))
    quoted = logger.read_csv(save(tmp_path / "b.csv", plain.replace("-4", '"-4"')))
    pd.testing.assert_frame_equal(table, quoted, check_exact=True)
    assert table.dtypes.tolist() == ["int64", "float64", "float64"]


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
        ("(1.5),2,3", r"row 2: '\(1.5\)' under 'r' is no number. Write a plain number", 4),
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
        ("a;b;c\n1;0,5;2\n", "has semicolons"),
        ("a,,b\n1,2,3\n", "leaves a column without a name"),
        ("a,a\n1,2\n", "two columns 'a'"),
        ('a,b\n"1"2,3\n4,5\n', "row 2 has a stray quotation mark"),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_name_and_the_cause(tmp_path, content, cause):
    with pytest.raises(UsageError, match=rf"progress\.csv.*{cause}"):
        logger.read_csv(save(tmp_path / "progress.csv", content))
