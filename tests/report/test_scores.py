"""From logs to scores and comparisons."""

import csv
import json
import math
from pathlib import Path

import numpy as np
import pytest

from baselines.__main__ import main
from tests.logs.runs import REFERENCE, make_run, needs_reference
from tests.report.runs import column, notes, report, seeds, trained


def refusal(capsys, *args):
    with pytest.raises(SystemExit) as stop:
        main(["report", "runs", *args])
    assert stop.value.code == 2 and not Path("report.html").exists()
    return capsys.readouterr().err


def test_the_score_is_the_mean_of_the_last_100_episodes():
    trained("a-0", list(range(150)))
    trained("a-1", [1e6] * 50 + [103.5] * 100)
    (row,) = report()["score"]
    assert (row["value"], row["seeds"], row["steps"], row["seconds"]) == (101.5, 2, 1500, 150 * 3600)
    assert row["sd"] == pytest.approx(math.sqrt(8))


def test_envs_are_scaled_from_the_start_of_training_to_the_best_run():
    for env, start, ends in (("A-v0", 0, (50, 200)), ("B-v0", -110, (-10, -35))):
        for alg, end in zip(("ppo2", "sac"), ends, strict=True):
            trained(f"{env}/{alg}-0", [start] * 10 + [end] * 100, env, alg)
    tables = report()
    assert [(row["low"], row["high"]) for row in tables["scale"]] == [(0, 200), (-110, -10)]
    assert column(tables["iqm"]) == {"sac": (1 + 0.75) / 2, "ppo2": (0.25 + 1) / 2}
    assert [row["value"] for row in tables["probability"]] == [0.5]


def test_equal_scores_everywhere_divide_nothing_by_zero():
    for env in ("A-v0", "B-v0"):
        seeds("ppo2", env, [0, 0])
    assert column(report("-o", "page.html")["iqm"]) == {"ppo2": 1}
    assert "nan" not in Path("page.html").read_text()


@pytest.mark.parametrize(
    "text",
    [
        b"env,low,high\nA-v0,0,2.5\nB,-10,10\nOther-v0,0,1\n",
        b"\xef\xbb\xbfScores,,\r\nEnv,High,Low\r\na-v0,2.5,0\r\n\r\nB-v0,10,-10\r\n",
    ],
)
def test_reference_scores(text):
    for env in ("A-v0", "B-v0", "C-v0"):
        seeds("ppo2", env, [5])
    Path("reference.csv").write_bytes(text)
    tables = report("--reference=reference.csv")
    assert column(tables["mean"]) == {"ppo2": (2 + 0.75) / 2}
    assert notes(tables)["No reference score"] == "The overall score leaves out C-v0."


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("env,score\nPole-v1,1\n", "Start it with the row env,low,high"),
        ("env,random,high\nPole-v1,1,2\n", "Start it with the row env,low,high"),
        ("env,high\nPole-v1,-6\n", "row 2: Pole-v1 goes from 0 to -6"),
        ("env,low,high\nPole-v1,,6\n", "row 2: Pole-v1 goes from nan to 6"),
        ("env,high\nPole-v1,1\npole-v1,2\n", "row 3 names pole-v1 again"),
        ("env;high\nPole-v1;2,5\n", "has semicolons"),
        ("env,high\n,1\n", "row 2 names no env"),
        ("env,high\nAnt-v5,1\n", "Add a row for Pole-v1"),
    ],
)
def test_bad_reference_scores(text, cause, capsys):
    trained("a-0", 1)
    Path("reference.csv").write_text(text)
    assert cause in refusal(capsys, "--reference=reference.csv")


@pytest.mark.parametrize(
    ("scores", "verdict"),
    [
        ([6, 7, 8, 9, 10], "better"),
        ([3.5, 4.5, 6, 7, 8], "no clear difference"),  # the interval is above 0.5, and p is 14/252
        ([4.2, 4.5, 6, 7, 8], "better"),  # p is 8/252
        ([1, 2, 3, 5, 6], "no clear difference"),
        ([6, 7, 8, 9], "too few seeds"),
    ],
)
def test_a_winner_needs_five_seeds_and_a_clear_lead(scores, verdict):
    seeds("ppo2", "A-v0", [1, 2, 3, 4, 5])
    seeds("sac", "A-v0", scores)
    tables = report()
    assert [(row["method"], row["against"], row["remark"]) for row in tables["probability"]] == [
        ("sac", "ppo2", verdict)
    ]
    assert list(notes(tables)) == ["Too few seeds to conclude"] * (verdict == "too few seeds")


def test_a_method_that_lacks_envs_is_only_compared_in_pairs():
    for env in ("A-v0", "B-v0", "C-v0"):
        seeds("ppo2", env, [1])
        seeds("sac", env, [2])
    seeds("td3", "A-v0", [3])
    tables = report()
    assert column(tables["iqm"], "envs") == {"sac": 3, "ppo2": 3}
    pairs = {(row["method"], row["against"]): row["envs"] for row in tables["probability"]}
    assert pairs == {("sac", "ppo2"): 3, ("td3", "sac"): 1, ("td3", "ppo2"): 1}
    assert "td3 (no B-v0 and C-v0). The overall score leaves out td3." in notes(tables)["Some methods lack an env"]


def test_an_env_that_most_methods_lack_is_left_out_of_the_overall_score():
    for alg in ("ppo2", "sac"):
        seeds(alg, "A-v0", [1])
    seeds("sac", "B-v0", [2])
    assert column(report()["iqm"], "envs") == {"ppo2": 1, "sac": 1}


def test_unfinished_runs_count_only_on_request():
    trained("a-0", [1] * 100 + [9] * 100)
    trained("a-1", 3, preset={"total_timesteps": 2000}, ended=None)
    tables = report()
    assert column(tables["score"]) == {"ppo2": 9}
    assert notes(tables)["Unfinished runs are left out"].startswith("a-1.")
    assert tables["run"][1]["remark"] == "Left out: unfinished. Got to 1,000 of 2,000 steps."

    tables = report("--include_unfinished")
    assert column(tables["score"]) == {"ppo2": 6}
    assert "1,000 to 2,000 steps" in notes(tables)["Runs of unequal length"]

    tables = report("--steps=1e3")
    assert [(row["value"], row["steps"], row["seconds"]) for row in tables["score"]] == [(2, 1000, 100 * 3600)]
    assert list(notes(tables)) == ["Too few seeds to conclude"]
    assert notes(report("--steps=2000"))["Short runs are left out"].startswith("a-1.")


def test_while_no_run_has_finished_all_count():
    trained("a-0", 3, preset={"total_timesteps": 2000}, ended=None)
    assert "No run has finished" in notes(report())["Unfinished runs are counted"]


def test_what_counts_as_finished():
    early = {"preset": {"total_timesteps": 1400}, "options": {"target_return": 1}}
    trained("last_whole_update-0", 1, **early)
    trained("on_target-1", 1, **early, ended="stopped_early")
    (trained("interrupted-2", 1, **early, ended="interrupted") / "model.safetensors").touch()
    trained("killed_near_its_end-3", [1] * 139, **early, ended=None)
    assert [row["run"] for row in report()["run"] if row["counted"]] == ["last_whole_update-0", "on_target-1"]
    trained("whole-4", [1] * 139, **early)
    assert [row["run"] for row in report("--steps=1400")["run"] if row["counted"]] == ["whole-4"]


def test_versions_of_an_env_are_merged_on_request():
    make_run(Path("runs/Hopper-v2/ppo2-0"), [1], "Hopper-v2")
    trained("Hopper-v10/ppo2-0", 2, "Hopper-v10")
    trained("Ant-v5/ppo2-0", 2, "Ant-v5")
    tables = report()
    assert not tables["probability"]
    assert "--merge_versions treats Hopper-v2 and Hopper-v10 as" in notes(tables)["Some methods lack an env"]

    tables = report("--merge_versions", "-o", "page.html")
    assert [(row["method"], row["against"]) for row in tables["probability"]] == [("ppo2", "ppo2 (no metadata)")]
    assert column(tables["run"], "remark", "run")["Hopper-v2/ppo2-0"] == "Ran on Hopper-v2."
    assert "Hopper-v2 counts as Hopper-v10." in Path("page.html").read_text()
    assert "--merge_versions" not in notes(tables)["Some methods lack an env"]


def test_failed_jobs_of_a_sweep_are_named():
    trained("A/ppo2-0", 1)
    trained("A/ppo2-1", [], preset={"total_timesteps": 1000})
    Path("runs/sweep.json").write_text(json.dumps({"jobs": [{"name": f"A/ppo2-{seed}"} for seed in range(3)]}))
    found = notes(report())
    assert found["Runs without a score are left out"].startswith("ppo2-1.")
    assert found["Jobs of the sweep have no logs"].startswith("A/ppo2-2.")


def test_returns_that_are_no_numbers():
    trained("some-0", [9] * 100 + [math.nan, math.inf, 1e308] + [2] * 97)
    trained("diverged-1", [9] * 100 + [math.nan] * 100)
    tables = report("-o", "page.html")
    assert column(tables["run"], by="run") == {"some-0": 2, "diverged-1": None}
    assert "skipped: 3 of 200 returns" in tables["run"][1]["remark"]
    assert column(tables["score"], "seeds") == {"ppo2": 1}
    assert "nan" not in Path("page.html").read_text()


def test_damage_is_told_with_its_run(capsys):
    with open(trained("a-0", 1) / "monitor.csv", "a") as file:
        file.write("5,1")
    assert report()["run"][0]["remark"] == "monitor.csv, row 103: half-written, so left out."
    assert "warning: a-0: monitor.csv, row 103" in capsys.readouterr().err


@pytest.mark.parametrize("odd", [None, 3, "text", [[]], {"a": []}])
def test_metadata_of_any_shape(odd):
    keys = ("env", "command", "arguments", "options", "network", "normalize", "ranks", "seed", "versions", "num_envs")
    keys += ("ended", "training_seconds")
    make_run(Path("runs/a-0"), [1], metadata={"algorithm": "ppo2", **dict.fromkeys(keys, odd)})
    make_run(Path("runs/b-0"), [2], metadata=odd)
    assert column(report("-o", "a.html", "-o", "a.md")["run"], by="run") == {"a-0": 1, "b-0": 2}


def test_offline_runs_are_scored_by_their_last_evaluation():
    progress = "total_timesteps,fps,eval_eprewmean\n100,50,1\n200,100,\n300,25,7\n"
    (trained("bc-0", [], alg="bc", preset={"total_timesteps": 300}, progress=progress) / "monitor.csv").unlink()
    trained("ppo2-0", 5)
    tables = report("-o", "page.html")
    assert [tables["score"][0][key] for key in ("method", "value", "steps", "seconds")] == ["bc", 7, 300, 2 + 1 + 4]
    assert "The steps of bc are gradient steps" in notes(tables)["Scored by evaluation"]
    assert "Runs of unequal length" not in notes(tables)
    assert "Env or gradient steps" in Path("page.html").read_text()


def test_the_pause_before_a_resume_is_no_training_time():
    trained("a-0", 1, progress="misc/total_timesteps,misc/time_elapsed\n500,4\n1000,9\n")
    assert report()["score"][0]["seconds"] == pytest.approx(9)


def test_the_recorded_training_time_goes_before_the_logs():
    trained("a-0", 1, training_seconds=7.5)
    trained("a-1", 1, progress="TimestepsSoFar,TimeElapsed\n1000,9\n", training_seconds=9.5)
    trained("a-2", 1, progress="TimestepsSoFar,TimeElapsed\n1000,9\n")
    assert column(report("-o", "a.md")["run"], "seconds", "run") == pytest.approx({"a-0": 7.5, "a-1": 9.5, "a-2": 9})
    assert "1,000 steps, 7.5 s" in Path("a.md").read_text()
    assert column(report("--steps=500")["run"], "seconds", "run")["a-1"] == pytest.approx(4.5)


def test_an_old_progress_file_alone():
    Path("runs/deepq-1").mkdir(parents=True)
    Path("runs/deepq-1/progress.csv").write_text("episodes,mean 100 episode reward,steps\n10,16.5,149\n20,18.5,347\n")
    tables = report("-o", "page.html")
    assert column(tables["score"]) == {"deepq": 18.5} and "seconds" not in tables["score"][0]
    assert {"Logs that name no env", "Scored by logged mean return"} <= notes(tables).keys()
    assert Path("page.html").read_text().count('class="chart"') == 1


@needs_reference
def test_logs_of_openai_baselines():
    def naive_score(folder):
        episodes = []
        for file in folder.glob("*.monitor.csv"):
            comment, *lines = file.read_text().splitlines()
            start = json.loads(comment[1:])["t_start"]
            episodes += [(start + float(row["t"]), float(row["r"])) for row in csv.DictReader(lines)]
        return np.mean([value for _, value in sorted(episodes)[-100:]])

    tables = report(str(REFERENCE), "-o", "page.html")
    expected = {folder.name: naive_score(folder) for folder in REFERENCE.iterdir()}
    assert column(tables["run"], by="run") == pytest.approx(expected)
    assert column(tables["score"], "seeds") == {"a2c": 1, "deepq": 1, "ppo2": 2}


def test_with_no_score_at_all(capsys):
    trained("a-0", [])
    assert "No run has a score" in refusal(capsys)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["-o", "report.pdf"], "ends in .html, .md or .csv"),
        (["-o", "runs/a-0/monitor.csv"], "which reports read"),
        (["-o", "mine.csv", "--reference", "./mine.csv"], "which reports read"),
        (["--steps=0"], "--steps"),
        (["--reference=absent.csv"], "Can't read absent.csv"),
        (["absent"], "There is no folder absent"),
    ],
)
def test_bad_flags(args, cause, capsys):
    trained("a-0", 1)
    assert cause in refusal(capsys, *args)


def evaluated(name, training, evaluations, env="Pole-v1", **metadata):
    rows = "".join(f"{500 * place},100,{value}\n" for place, value in enumerate(evaluations, 1))
    progress = "total_timesteps,fps,eval_eprewmean\n" + rows
    trained(f"{env}/{name}-0", training, env, name, progress=progress, **metadata)


def test_an_env_goes_by_evaluation_if_all_its_counted_runs_have_one_and_the_report_says_so(capsys):
    evaluated("sac", -900, [-500, -8])
    evaluated("td3", -100, [-50, -142])
    trained("Pole-v1/a2c-0", 5, alg="a2c", ended="interrupted")
    tables = report("-o", "page.html", "-o", "tables.md")
    assert list(column(tables["iqm"]).items()) == [("sac", -8), ("td3", -142)]
    assert {(row["scored_by"], row["format_version"]) for row in tables["score"]} == {("evaluation", 2)}
    assert "Scored by evaluation." in capsys.readouterr().out
    assert all("its last evaluation." in Path(name).read_text() for name in ("page.html", "tables.md"))


def test_one_run_without_an_evaluation_leaves_only_its_env_to_training_returns(capsys):
    for env in ("Pole-v1", "Car-v1"):
        evaluated("sac", -900, [-500, -8], env)
    evaluated("td3", -100, [-50, -142])
    trained("Car-v1/td3-0", -100, "Car-v1", "td3")
    tables = report()
    assert [(row["method"], row["value"], row["scored_by"]) for row in tables["score"]] == [
        *(("td3", -100, "training"), ("sac", -900, "training")),
        *(("sac", -8, "evaluation"), ("td3", -142, "evaluation")),
    ]
    assert "Scored by evaluation on Pole-v1, and elsewhere training return." in capsys.readouterr().out
    assert notes(tables)["Some runs have no evaluation"].startswith("Car-v1/td3-0.")


def test_with_steps_only_the_evaluations_so_far_count():
    evaluated("sac", -900, [-500, -8])
    assert [column(report(f"--steps={steps}")["score"])["sac"] for steps in (400, 600, 1000)] == [-900, -500, -8]
