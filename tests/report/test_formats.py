"""The page, the Markdown file and the CSV file."""

import csv
import re
import shlex
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt

from baselines.__main__ import main
from baselines._report.drawings import axis_over
from baselines._report.words import duration, number, short
from tests import toy
from tests.logs.runs import make_run
from tests.report.runs import column, report, seeds, trained
from tests.support import run_python

HOSTILE = [
    "<script>alert(1)<",
    '"><img src=x onerror=alert(1)>',
    "=HYPERLINK(\"x\",'y');+1",
    "@SUM(A1)",
    r"$\frac{a$ &amp; é 日本",
    "a|b\\|c *d* _e_ ~~f~~ [g](h) ![i](j) `k` ```` #",
    "www.example.com a@b.cd :smile:",
]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, text):
        self.texts.append(text)


def write_all(names, *args):
    """Each name is a folder, a method, an env, a flag's value, a version and the title."""
    shutil.rmtree("runs", ignore_errors=True)
    for name in names:
        for seed in (0, 1):
            make_run(Path("runs", f"{name}-{seed}"), [seed, 2])
        trained(f"new {name}-0", 1, name.replace(":", ""), name, flags={"note": name}, versions={name: name})
    report("-o", "page.html", "-o", "page.md", f"--title={names[0]}", *args)
    rendered = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(Path("page.md").read_text("utf-8"))
    return Page(Path("page.html").read_text("utf-8")), Page(rendered)


@pytest.mark.parametrize("count", [3, len(HOSTILE)])
def test_names_stay_text(count):
    tame = write_all([f"name{letter}" for letter in "abcdefg"[:count]])
    for page, tame_page in zip(write_all(HOSTILE[:count]), tame, strict=True):
        assert (page.tags, page.attributes) == (tame_page.tags, tame_page.attributes)
        for name in HOSTILE[:count]:
            assert name in page.texts and f"{name}-0" in page.texts
    assert not re.search(r"(?<!\\)[$@]|www\.", Path("page.md").read_text("utf-8").partition("\n```")[0])

    with open("report.csv", newline="", encoding="utf-8") as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell.startswith(("=", "+", "-", "@"))]
    runs = report()["run"]
    assert {row["method"] for row in runs} >= set(HOSTILE[:count])
    for row in runs:
        assert "command" not in row or f"--note={row['method']}" in shlex.split(row["command"])


def test_line_breaks_and_bytes_that_are_no_text():
    make_run(Path("runs/a\n# b\x1b\udcff-0"), [1])
    report("-o", "page.html", "-o", "page.md")
    assert r"a\n# b\x1b\udcff" in Page(Path("page.html").read_text("utf-8")).texts
    assert "\n# b" not in Path("page.md").read_text("utf-8")


def test_the_page_stands_alone_and_holds_every_part():
    seeds("ppo2", "A-v0", [1000, 2000, 4500])
    seeds("sac", "A-v0", [1, 2, 3])
    main(["report", "runs"])
    text = Path("report.html").read_text("utf-8")
    page = Page(text)
    assert not page.tags & {"script", "link", "img", "iframe"} and not re.search(r'url\(|src=|href="[^#]|http:', text)
    parts = {"Steps", "Wall time (h)", "2,500", "1,000 to 4,500", "1.00", "too few seeds", "Versions: baselines 1.0.0"}
    assert parts | {"python -m baselines.run --alg=sac --env=A-v0 --seed=2 --num_env=1"} <= set(page.texts)


def test_a_curve_lies_where_its_axes_say():
    trained("a-0", [0] * 100 + [100] * 100)
    trained("a-1", [0] * 100 + [300] * 100)
    main(["report", "runs"])
    chart = re.search(r'<svg class="chart".*?</svg>', Path("report.html").read_text("utf-8"), re.DOTALL)[0]
    xs = {label: float(x) for x, label in re.findall(r'x="([\d.]+)" y="\d+" text-anchor="middle">(\w+)<', chart)}
    heights = {label: float(y) for y, label in re.findall(r'([\d.]+)H\d+"/>\s<text[^>]*"end">(\w+)<', chart)}
    moves = re.findall(r"-?[\d.]+", re.search(r'</title><path d="(.*?)"', chart)[1])
    x, y = np.array(moves, float).reshape(-1, 2).cumsum(axis=0).T
    steps = 2000 * (x - xs["0"]) / (xs["2k"] - xs["0"])
    returns = 200 * (y - heights["0"]) / (heights["200"] - heights["0"])
    assert returns == pytest.approx(np.maximum(steps - 1000, 0) / 5, abs=1)
    assert steps[-1] == pytest.approx(2000, abs=1)


def test_many_methods_get_a_matrix_and_their_own_lines():
    for place in range(17):
        seeds(f"alg{place:02}", "A-v0", [place] * (5 if place > 14 else 1))
    tables = report("-o", "page.html")
    text = Path("page.html").read_text("utf-8")
    assert len(set(re.findall(r"\.m\d+\{(.*?)\}\s#", text))) == len(tables["iqm"]) == 17
    assert len(tables["probability"]) == 16 * 15 / 2
    rows = re.findall(r'<tr><th scope="row".*', text)
    assert re.search(r'alg16</span></th><td></td><td class="better"[^>]*>1.00', rows[0])
    assert re.search(r'alg15</span></th><td class="worse"[^>]*>0.00', rows[1])


def test_the_same_runs_give_the_same_small_files_from_anywhere_without_tensorflow():
    rng = np.random.default_rng(0)
    for name in ("A-v0/ppo2-0", "A-v0/ppo2-1", "A-v0/sac-0", "A-v0/sac-1", "B-v0/sac-0"):
        trained(name, rng.normal(size=3000).tolist(), name[:4], name[5:-2])
    main(["report", "runs", *(f"-o=first.{suffix}" for suffix in ("html", "md", "csv"))])
    shutil.move("runs", "moved")
    args = ["report", "moved/B-v0", "moved", *(f"-o=second.{suffix}" for suffix in ("html", "md", "csv"))]
    run_python("-c", f"import sys; sys.modules['tensorflow'] = None; import baselines.__main__ as m; m.main({args})")
    for suffix in ("html", "md", "csv"):
        assert Path(f"first.{suffix}").read_bytes() == Path(f"second.{suffix}").read_bytes()
    assert Path("first.html").stat().st_size < 50_000


def test_real_runs():
    """A command, its config.yaml and a call all give seeds of one method."""
    wrapper = "TimeLimit(max_episode_steps=5)"
    common = ["train", f"--alg={toy.ALG}", "--env=CartPole-v1", "--num_timesteps=40", "--num_layers=0"]
    main([*common, f"--wrapper={wrapper}", "--seed=0", "--log_path=runs/a"])
    main(["train", "--config=runs/a/config.yaml", "--seed=1", "--log_path=runs/b"])
    toy.learn(env="CartPole-v1", total_timesteps=40, wrappers=[wrapper], num_layers=0, seed=2, log_path="runs/c")
    main([*common, "--gamma=0.9", "--seed=0", "--log_path=runs/d"])
    runs = report()["run"]
    assert column(runs, "method", "run") == dict.fromkeys("abc", f"toy wrappers={wrapper}") | {"d": "toy gamma=0.9"}
    assert all(row["steps"] == 32 and "remark" not in row and "tensorflow" in row["versions"] for row in runs)
    flags = [*common[1:], "--gamma=0.9", "--seed=0", "--num_env=1"]
    assert runs[3]["command"] == shlex.join(["python", "-m", "baselines.run", *flags])


def test_numbers_for_readers():
    assert [number(x) for x in (12345.6, -6.714, 0, -1e-9)] == ["12,346", "-6.714", "0.000", "-1e-09"]
    assert number(-0.01, like=500) == "0.0"
    assert [short(x) for x in (999, 999_424, 999_999, 2.5e6)] == ["999", "999k", "1M", "2.5M"]
    assert [duration(59), duration(150), duration(30, like=150)] == ["59.0 s", "2.5 min", "0.50 min"]
    labels = list(axis_over(1000.1, 1000.5).ticks.values())
    assert len(set(labels)) == len(labels) > 2
