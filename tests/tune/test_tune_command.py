"""Whole studies, as real processes."""

import math
import os
import shlex
import signal
import sys
from pathlib import Path

import gymnasium
import pytest

import baselines
from baselines.__main__ import main
from baselines._config import read_config
from baselines._storage.metadata_file import read_metadata
from tests.forks import Command, wait_until
from tests.support import read_rows
from tests.tune import dial

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the studies under test fork their trials")

STUDY = [f"--alg={dial.ALG}", f"--env={dial.ENV}", "--num_timesteps=6", "--eval_interval=2", "--eval_episodes=1"]
STUDY += ["--log_path=study", "--jobs=1", "--finalists=1"]


def tune(*flags, status=0, **variables):
    with Command("tune", *STUDY, *flags, **variables) as command:
        return command.finish(status)


def files_in(*folders):
    return {file: file.stat().st_mtime_ns for folder in folders for file in Path(folder).rglob("*")}


def test_a_study_that_is_killed_repeats_no_trial_and_beats_a_poor_start():
    Path("poor.yaml").write_text("trials: 8\nseeds: 4\nstart: {lr: 1e-9}\nlog_format: json\n")
    flags = [
        "--config=poor.yaml",
        "--info_keywords=cost,crashes",
        "--wrapper=ClipReward(min_reward=-5)",
        "--frame_stack=2",
    ]
    with Command("tune", *STUDY, *flags, HANG="005") as running:
        wait_until(lambda: Path("hangs").exists() or running.has_ended())
        assert "is live in" in tune(*flags, status=2)[1]
        os.kill(running.pid, signal.SIGKILL)
        running.finish(-signal.SIGKILL)
    finished = [f"study/trials/00{number}" for number in range(5)]
    before, interrupted = files_in(*finished), read_metadata(Path("study/trials/005"))["arguments"]["lr"]
    with open("study/journal.log", "a") as journal:
        journal.write('{"op_code":')

    out, _ = tune(*flags)
    assert "5 finished, 3 to run" in out and files_in(*finished) == before
    rows = read_rows("study/trials.csv")
    assert len({row["lr"] for row in rows}) == 8 and float(rows[5]["lr"]) == interrupted
    assert {row["state"] for row in rows} == {"finished", "pruned"} and float(rows[0]["score"]) == pytest.approx(-5)
    scored = {float(row["lr"]): float(row["score"]) for row in rows[1:] if row["score"]}
    assert all(score == pytest.approx(-abs(math.log10(lr) + 3), abs=0.01) for lr, score in scored.items())
    assert not list(Path("study").rglob("checkpoints"))
    assert "beats the starting point" in out
    assert {folder.name.partition("-")[2] for folder in Path("study/check").iterdir()} == {f"{n}000" for n in "1234"}

    main([*shlex.split(out.rpartition("Next:  baselines")[2]), "--log_path=final"])
    assert read_metadata(Path("final"))["arguments"]["lr"] == max(scored, key=scored.get)
    assert read_config("final/config.yaml")["frame_stack"] == 2
    assert read_rows("study/trials/001/progress.csv")[-1]["info/crashes"] == "3.0"

    before = files_in("study")
    err = tune(*flags, "--num_timesteps=8", '--search={"lr": [1e-3, 1e-2]}', status=2)[1]
    assert "--num_timesteps was 6 and is now 8; the space of lr was 1e-06 to 0.1 on a log scale and is now 0.001" in err
    assert files_in("study") == before


def test_a_failed_trial_is_tried_again_and_one_that_diverged_is_not():
    flags = ['--search={"lr": [2.0]}', "--trials=3", "--seeds=1"]
    out, err = tune(*flags, BREAK="002")
    assert "trials/002 failed: RuntimeError: the simulator broke" in err and "No trial beat the preset" in out
    assert [row["state"] for row in read_rows("study/trials.csv")] == ["finished", "diverged", "unfinished"]
    assert "lr" not in read_config("study/best.yaml")
    assert "2 finished, 1 to run" in tune(*flags)[0]
    assert read_rows("study/trials.csv")[2]["state"] == "diverged"


def test_a_study_gives_up_when_nothing_runs():
    err = tune(status=1, BREAK="all")[1]
    assert "No trial has a score" in err and "Traceback" not in err and len(os.listdir("study/trials")) == 5


def test_from_python_with_an_env_that_only_this_process_has(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Local-v0", lambda: dial.Dial(bonus=10))
    monkeypatch.setitem(gymnasium.registry, "Local-v0", spec)
    settings = {"search": {"lr": [1e-3]}, "start": {"lr": 1e-5}, "eval_episodes": 1}
    result = baselines.tune("dial", "Local-v0", 2, log_path="study", trials=2, seeds=1, jobs=2, **settings)
    assert result.scores == {0: [pytest.approx(8, abs=0.01)], 1: [pytest.approx(10, abs=0.01)]}
    assert (result.trial, result.settings["lr"], result.beats_start) == (1, 1e-3, False)
    assert "So few seeds can't" in result.config.read_text().replace("\n#", "")

    with pytest.raises(baselines.UsageError, match="Register it"):
        baselines.tune("dial", dial.Dial, 2, log_path="other")
