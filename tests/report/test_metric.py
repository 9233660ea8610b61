"""Comparing by a logged key, and the curves of evaluations and success rates."""

import re
from pathlib import Path

import pytest

from baselines.__main__ import main
from tests.report.runs import column, notes, report, trained


def logged(name, key, values, alg="ppo2", env="Pole-v1"):
    rows = "".join(f"{500 * row},{row},{value}\n" for row, value in enumerate(values, 1))
    trained(name, 1, env, alg, progress=f"run/steps,run/seconds,{key}\n{rows}")


def two_methods(key, env="Pole-v1", unit=1):
    """ppo2 ends at 1 to 5 and sac at 11 to 15. Half-way, sac is lower."""
    for seed in range(5):
        logged(f"{env}/ppo2-{seed}", key, [30 * unit, (1 + seed) * unit], "ppo2", env)
        logged(f"{env}/sac-{seed}", key, [20 * unit, (11 + seed) * unit], "sac", env)


@pytest.mark.parametrize(
    ("key", "flags", "first", "verdict"),
    [
        ("info/cost", ["--better=lower"], "ppo2", "better"),
        ("info/cost", ["--better=lower", "--steps=500"], "sac", "better"),
        ("info/cost", [], "sac", "higher"),
        ("eval_success_rate", [], "sac", "better"),
    ],
)
def test_a_winner_is_named_only_in_a_known_direction(key, flags, first, verdict):
    two_methods(key, unit=1e-12)
    tables = report(f"--metric={key}", *flags, "-o", "page.html")
    (pair,) = tables["probability"]
    assert (pair["method"], pair["value"], pair["remark"], pair["metric"]) == (first, 1, verdict, key)
    assert tables["iqm"][0]["method"] == tables["score"][0]["method"] == first
    assert ("No winner is named" in notes(tables)) == (verdict == "higher")
    assert not re.search(r"(?i)\breturn", Path("page.html").read_text())


def test_scaled_scores_rise_as_a_cost_falls():
    two_methods("info/cost", "A-v0")
    two_methods("info/cost", "B-v0", 10)
    tables = report("--metric=info/cost", "--better=lower")
    assert [row["value"] for row in tables["score"]] == [3, 13, 30, 130]
    assert [(row["low"], row["high"]) for row in tables["scale"]] == [(25, 1), (250, 10)]
    assert list(column(tables["mean"]).items()) == [("ppo2", pytest.approx(22 / 24)), ("sac", pytest.approx(12 / 24))]
    Path("ends.csv").write_text("env,low,high\nA,0,20\nB,0,200\n")
    tables = report("--metric=info/cost", "--better=lower", "--reference=ends.csv")
    assert column(tables["mean"]) == pytest.approx({"ppo2": 0.85, "sac": 0.35})


def test_runs_without_a_usable_value_are_named():
    logged("good-0", "<b>", [2, 1])
    logged("lacks-1", "other", [2, 1])
    logged("diverged-2", "<b>", [2, "inf"])
    logged("stale-3", "<b>", [3, ""])
    trained("stepless-4", 1, progress="<b>\n9\n5\n")
    tables = report("--metric=<b>", "-o", "page.html", "-o", "page.md")
    assert column(tables["score"]) == {"ppo2": 3}
    assert notes(tables)["Runs that lack the metric are left out"].startswith("lacks-1.")
    assert notes(tables)["Runs without a score are left out"].startswith("diverged-2.")
    assert notes(tables)["Scores from before the end"].startswith("stale-3.")
    assert "<b>" not in Path("page.md").read_text() and "of &lt;b&gt;" in Path("page.html").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--metric=cost"], "No run has numbers for 'cost'. Did you mean info/cost?"),
        (["--metric=info/cots"], "Did you mean info/cost?"),
        (["--metric=info/cost", "--steps=10"], "with more --steps"),
        (["--better=lower"], "--metric=KEY"),
    ],
)
def test_bad_metrics_get_one_message(capsys, flags, message):
    logged("a-0", "info/cost", [1, 2])
    with pytest.raises(SystemExit):
        main(["report", "runs", *flags])
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not Path("report.html").exists()


def test_evaluations_and_success_rates_are_shown_where_runs_have_them():
    for seed in range(2):
        logged(f"a-{seed}", "eval_eprewmean,eval_success_rate,run/success_rate", ["1,0,0", f"2,{seed},0.25"])
    logged("b-0", "train/success_rate", [0, 0.75], "her")
    trained("c-0", 1, "Other-v0")
    rates = {(row["method"], row["metric"]): row["value"] for row in report("-o", "page.html")["success"]}
    assert rates == {("her", "success_rate"): 0.75, ("ppo2", "success_rate"): 0.25, ("ppo2", "eval_success_rate"): 0.5}
    page = Path("page.html").read_text()
    assert "<td>25%</td><td>50%</td>" in page
    assert re.findall(r'aria-label="(\w+)-v\d: ((?:eval|train).*) by steps', page) == [
        ("Pole", name) for name in ("evaluation return", "training success rate", "evaluation success rate")
    ]


def test_a_run_that_an_older_release_began_keeps_its_early_rows():
    trained("a-0", [], progress="total_timesteps,loss,run/steps\n10,5,\n20,4,20\n")
    assert column(report("--metric=loss", "--steps=10")["score"]) == {"ppo2": 5}


def test_an_offline_run_is_known_to_be_scored_by_evaluation():
    trained("a-0", [], alg="bc", progress="run/steps,run/return,eval_eprewmean\n10,nan,\n20,4,4\n")
    assert "The steps of bc are gradient steps." in notes(report())["Scored by evaluation"]
