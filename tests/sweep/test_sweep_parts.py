"""Values, names, grids and records, with no training."""

import dataclasses
import json
import re
import threading
from pathlib import Path
from unittest.mock import Mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baselines import UsageError
from baselines._cli.sweeping import _tell_of_evaluation
from baselines._storage.checkpoints import Checkpoint
from baselines._sweep import records
from baselines._sweep.display import Display, latest_metrics
from baselines._sweep.grid import jobs_of, read_grid
from baselines._sweep.jobs import LIMITS, Job, as_arguments
from baselines._sweep.processes import process_context
from baselines._sweep.runner import _cause
from baselines._sweep.values import canonical, folder_name, split_values
from baselines._training.limits import LIMIT_OPTIONS
from baselines.common.plot_util import Result, default_split_fn


def jobs(suite=None, seeds=None, lacks=(), **texts):
    return jobs_of(read_grid(texts, suite, seeds), lambda alg, *_: {name for name in texts if (alg, name) not in lacks})


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1e-3, 3e-4,0.001", ["1e-3", "3e-4"]),
        ("[64,64],[8,(1,2)]", ["[64,64]", "[8,(1,2)]"]),
        (r'{"a": "},\"", "b": 1},{}', [r'{"a": "},\"", "b": 1}', "{}"]),
        ("lambda f: min(f, 0.5),0.1", ["lambda f: min(f, 0.5)", "0.1"]),
        ("\"ou_0.2,normal_0.1\",'none'", ["ou_0.2,normal_0.1", "none"]),
        ("ann's,bob's", ["ann's", "bob's"]),
    ],
)
def test_only_top_level_commas_separate(text, values):
    assert split_values("x", text) == values


@pytest.mark.parametrize(("text", "message"), [("[1,2", "closing ]"), ('"a,b', 'closing "'), ("1,", "empty value")])
def test_broken_lists(text, message):
    with pytest.raises(UsageError, match=message):
        split_values("x", text)


@pytest.mark.parametrize(
    "spellings",
    [
        ("2048*4", "8192", "8.192e3"),
        ("True", "true"),
        ("lambda f:3e-4*f", "lambda f: 0.0003 * f"),
        ('{"a": 1, "b": true}', "{'b':True,'a':1}"),
    ],
)
def test_spelling_does_not_change_the_folder(spellings):
    assert len({folder_name("E-v0", "ppo2", {"x": text}, 0) for text in spellings}) == 1


def test_names():
    assert folder_name("my.envs:ALE/Pong-v5", "trpo_mpi", {"lr": "3e-5", "gamma": ".9"}, 7) == (
        "ALE+Pong-v5/trpo_mpi_gamma=0.9_lr=3e-05-7"
    )
    assert re.fullmatch(r"E/a2c_depths=16_32@[0-9a-f]{8}-0", folder_name("E", "a2c", {"depths": "[16,32]"}, 0))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.text("aA1./ _-=é", min_size=1), min_size=2, unique_by=canonical), st.sampled_from([1, 40]))
def test_names_are_safe_distinct_and_grouped_by_plots(values, count):
    def name(value, seed):
        return folder_name("E", "ppo2", {f"a{i}": "1" for i in range(count)} | {"z": value}, seed)

    assert all(re.fullmatch(r"E/[a-z0-9._=@-]{1,200}", name(value, 0)) for value in values)
    groups = [{default_split_fn(Result(dirname=name(value, seed))) for seed in (0, 11)} for value in values]
    assert all(len(group) == 1 for group in groups) and len(set.union(*groups)) == len(values)


def test_the_grid_and_its_order():
    found = jobs(alg="ppo2,sac", env="E", tau="0.1,0.2", eval_interval="9", seed="100,7", lacks=[("ppo2", "tau")])
    methods = ["ppo2", "sac_tau=0.1", "sac_tau=0.2"]
    assert [job.name for job in found] == [f"E/{method}-{seed}" for seed in (100, 7) for method in methods]
    assert as_arguments(found[0].flags) == [
        *("--alg=ppo2", "--env=E", "--eval_interval=9", "--num_timesteps=1000000", "--seed=100")
    ]
    assert [job.name for job in jobs(env="E", seed="100", seeds="2")] == ["E/ppo2-100", "E/ppo2-101"]
    assert [job.name for job in jobs(env="E", num_timesteps="1e1,20")] == [
        *("E/ppo2_num_timesteps=10-0", "E/ppo2_num_timesteps=20-0")
    ]


def test_a_grid_that_grows_keeps_its_folders():
    small, large = jobs(env="E", lr="1e-3"), jobs(env="F,E", alg="a2c,ppo2", lr="1,0.001", num_timesteps="9", seeds="2")
    assert small[0].name in [job.name for job in large]


def test_an_algorithm_of_ones_own_keeps_its_module_in_the_flag_and_not_in_the_folder(monkeypatch):
    checked = []
    monkeypatch.setattr("baselines._sweep.grid.check_algorithm", checked.append)
    monkeypatch.setattr("baselines._sweep.grid.find_algorithm", lambda alg: Mock(is_offline=alg == "lab:cloner"))
    found = jobs(alg="lab.algs:mine,lab:../a b", env="E")
    assert [job.name for job in found] == ["E/mine-0", "E/+.+a+b-0"]
    assert [job.flags["alg"] for job in found] == checked == ["lab.algs:mine", "lab:../a b"]
    with pytest.raises(UsageError, match="--alg=a:mine and --alg=b:mine would share"):
        jobs(alg="a:mine,b:mine", env="E")
    assert ["eval_interval" in job.flags for job in jobs(alg="lab:mine,lab:cloner", env="E")] == [False, True]


def test_offline_jobs_are_evaluated_unless_a_flag_decides(capsys):
    found = jobs(alg="bc,cql,ppo2", env="E", num_timesteps="1e3")
    assert {job.name: job.flags.get("eval_interval") for job in found} == {
        "E/bc-0": "50",
        "E/cql-0": "50",
        "E/ppo2-0": None,
    }
    for flag in ({"eval_env": "None"}, {"eval_episodes": "3"}):
        assert "eval_interval" not in jobs(alg="bc", env="E", **flag)[0].flags
    _tell_of_evaluation(read_grid({"alg": "bc,ppo2", "env": "E"}, None, None))
    assert "The jobs of bc play no episodes" in capsys.readouterr().err


def test_suites():
    walkers = [(job.name, job.steps) for job in jobs("MujocoWalkers")]
    steps = {"Hopper": 8e6, "Walker2d": 8e6, "Humanoid": 1e8}
    assert walkers == [(f"{robot}-v5/ppo2-{seed}", steps[robot]) for seed in (0, 1) for robot in steps]
    assert [job.steps for job in jobs("Mujoco1M", seeds="3", num_timesteps="1e4")] == [10_000] * 21
    assert {job.steps for job in jobs("Atari1Hr", alg="ppo1", max_seconds="3600")} == {None}
    assert LIMITS == LIMIT_OPTIONS


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"suite": "Atari1Hr"}, "by time and not by steps"),
        ({"suite": "Mujoco1M,MujocoWalkers"}, "would share the folder Hopper-v5/ppo2-0"),
        ({"env": "a:E,b:E"}, "--env=a:E and --env=b:E would share"),
        ({"env": "E", "num_timesteps": "0"}, "would train nothing"),
    ],
)
def test_impossible_grids(flags, message):
    with pytest.raises(UsageError, match=message):
        jobs(**flags)


FLAGS = {"alg": "ppo2", "env": "E", "lr": "1e-3", "num_timesteps": "1e3", "seed": "0"}


def job_with(**changes):
    return Job("job", {name: text for name, text in (FLAGS | changes).items() if text is not None})


def leave_run(steps=1000, **changes):
    checkpoint = Checkpoint.at(Path("job"), steps).path
    checkpoint.mkdir(parents=True, exist_ok=True)
    for file in (checkpoint / "run.safetensors", Path("job/model.safetensors")):
        file.touch()
    command = as_arguments(job_with(num_env="8", **changes).flags)
    Path("job/metadata.json").write_text(json.dumps({"format_version": 1, "command": command}))


def test_what_counts_as_finished():
    leave_run()
    assert not records.is_finished(Path(), job_with())
    records.mark_finished(Path(), job_with())
    assert records.is_finished(Path(), job_with(lr="0.001", num_timesteps="1000", log_interval="5"))
    assert not records.is_finished(Path(), job_with(num_timesteps="2e3"))
    leave_run(lr="1")
    assert not records.is_finished(Path(), job_with())

    Path("job/finished.json").write_text('{"format')
    assert not records.is_finished(Path(), job_with(lr="1"))
    Path("job/finished.json").write_text('{"format_version": 2}')
    with pytest.raises(UsageError, match="format version 2"):
        records.is_finished(Path(), job_with())


def test_a_sweeps_records_import_nothing(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("lab.py").write_text("open('imported', 'w')")
    job, asked = job_with(alg="lab:mine"), read_grid({"env": "E"}, None, None)
    stored = dataclasses.replace(asked, algs=["lab:mine"])
    leave_run(alg="lab:mine")
    records.write_jobs(Path(), stored, [job])
    records.mark_finished(Path(), job)
    assert records.jobs_if_all_finished(Path(), stored) == [job]
    assert records.jobs_if_all_finished(Path(), asked) == []
    assert records.jobs_without_logs(["."], []) == ["job"]
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"alg": "lab:ppo2"}, "--alg was ppo2 and is now lab:ppo2"),
        ({"lr": None}, "--lr was 0.001 and is now not given"),
        ({"env": "other:E"}, "--env was E and is now other:E"),
        ({"num_timesteps": "400"}, "can't be cut back"),
        ({"num_timesteps": None, "max_iters": "5"}, "ends by --num_timesteps"),
    ],
)
def test_a_folder_with_another_run_is_refused(changes, message):
    leave_run(steps=500)
    records.check_can_go_on(Path(), job_with(num_timesteps="600", eval_interval="10"))
    with pytest.raises(UsageError, match=message):
        records.check_can_go_on(Path(), job_with(**changes))


def test_metrics_come_from_the_last_whole_row():
    assert latest_metrics(Path("progress.csv")) == (None, None)
    Path("progress.csv").write_text("EpRewMean,TimestepsSoFar\n" + "1,2\n" * 9999 + "nan,64\n3.5,1")
    assert latest_metrics(Path("progress.csv")) == (64, None)


def test_a_pipe_gets_a_line_for_each_running_job_now_and_then(monkeypatch, capsys):
    with Display(Path(), 12, 3) as display:
        display.started(job_with())
        display.refresh()
        monkeypatch.setattr("baselines._sweep.display._SECONDS_BETWEEN_LINES", 0)
        display.refresh()
    assert capsys.readouterr().out == "[ 3/12] started  job\n[ 3/12] running  job\n"


@pytest.mark.parametrize(
    ("status", "text", "cause"),
    [
        (1, "error: a loss is \x1bNaN\nmore\n", "a loss is NaN"),
        (3, "first\nlast words\n", "It ended with status 3. last words"),
        (-9, "", "It was ended by signal 9 "),
    ],
)
def test_the_cause_comes_from_the_latest_attempt(status, text, cause):
    Path("output").write_text("error: old\n" + text)
    assert _cause(status, Path("output"), start=11).startswith(cause)


def test_a_terminal_gets_bars(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    for name, value in {"TERM": "xterm", "COLUMNS": "100"}.items():
        monkeypatch.setenv(name, value)
    job = Job("[red]job", FLAGS)
    Path(job.name).mkdir()
    Path(job.name, "progress.csv").write_text("eprewmean,total_timesteps\n12.5,500\n")
    threads = threading.active_count()
    with Display(Path(), 4, 1) as display:
        display.started(job)
        display.refresh()
        assert threading.active_count() == threads
        assert re.search(r"1/4 jobs.*\n\[red\]job .*━.* 500/1,000 steps  return 12.5", capsys.readouterr().out)
        display.ended(job, "failed", "why")
    assert re.search(r"\[2/4\] failed +\[red\]job after \S+  why\n", capsys.readouterr().out)


def test_a_process_with_threads_does_not_fork():
    done = threading.Event()
    threading.Thread(target=done.wait).start()
    try:
        assert process_context(tuple).get_start_method() == "spawn"
    finally:
        done.set()
