"""A sweep's flags and config, as far as its jobs."""

import shlex
import sys
from pathlib import Path

import pytest

from baselines import UsageError
from baselines._cli.sweep import _parser
from baselines._cli.sweep_checks import list_jobs
from baselines._cli.sweep_settings import given_flags, sweep_flags
from baselines._sweep.grid import read_grid

CONFIG = """
alg: deepq
env: CartPole-v1
seeds: 2
gamma: 0.9
info_keywords: [cost, crashes]
env_kwargs: {a: 1, b: 1}
wrappers: [TimeAwareObservation]
grid:
  lr: [1e-3, 0.001, "lambda f: min(f, 3e-4)"]
  hiddens: [[8], [8, 8]]
"""


def jobs(flags="", config=None):
    parser, args = _parser([]), shlex.split(flags)
    if config is not None:
        Path("sweep.yaml").write_text(config)
        args.append("--config=sweep.yaml")
    own, values, of_file = sweep_flags(given_flags(parser, args, has_axes=True), parser.flag_names)
    grid = read_grid(values, own.get("suite"), own.get("seeds"))
    return [job.flags for job in list_jobs(grid, parser.flag_names, of_file)]


def test_only_what_stands_under_grid_is_an_axis():
    found = jobs(config=CONFIG)
    assert [(job["seed"], job["lr"], job["hiddens"]) for job in found] == [
        (seed, lr, hiddens)
        for seed in "01"
        for lr in ("0.001", "lambda f: min(f, 3e-4)")
        for hiddens in ("[8]", "[8, 8]")
    ]
    assert {(job["info_keywords"], job["wrappers"]) for job in found} == {
        ("['cost', 'crashes']", "['TimeAwareObservation']")
    }


def test_flags_replace_values_and_axes():
    found = jobs("""--lr=1 --hiddens=[4] --gamma=0.5,0.6 --seed=7,8 --wrapper=None '--env_kwargs={"b": 2}'""", CONFIG)
    assert [(job["seed"], job["gamma"]) for job in found] == [("7", "0.5"), ("7", "0.6"), ("8", "0.5"), ("8", "0.6")]
    assert {(job["lr"], job["wrappers"], job["env_kwargs"]) for job in found} == {("1", "[]", "{'a': 1, 'b': 2}")}


def test_lists_and_repeated_wrappers_are_one_value():
    found = jobs("--env=CartPole-v1 --info_keywords=a,b --log_format=csv,json '--wrapper=A(x=1,y=2)' --wrapper B,None")
    assert [job["wrappers"] for job in found] == ["['A(x=1,y=2)', 'B']", "['A(x=1,y=2)']"]
    assert {(job["info_keywords"], job["log_format"]) for job in found} == {("a,b", "csv,json")}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("alg: lab:mine", "give --alg=lab:mine too"),
        ("grid: {alg: [ppo2, 'lab:mine']}", "that is --alg=ppo2,lab:mine"),
        ("grid: {eval_env: ['lab:E-v0']}", "never imports"),
        ("wrappers: ['lab:Wrap']", "--wrapper=lab:Wrap"),
        ("grid: {wrappers: [[], ['lab:Wrap']]}", "--wrapper=lab:Wrap"),
        ("grid: {env_kwargs: [{log_dir: /a/b}]}", "chooses a path"),
        ("log_path: elsewhere", "Remove log_path"),
        ("save_path: elsewhere", "Leave out --save_path"),
        ("lr: [1e-3, 1e-4]", "lists its axes under grid"),
        ("alg: [ppo2, a2c]", "put it under grid"),
        ("grid: {lr: 1e-3}", "takes a list of values"),
        ("grid: [lr]", "one option on each line"),
        ("grid: {gama: [0.9]}", "Did you mean --gamma"),
        ("search: {lr: [1]}", "is for baselines tune"),
    ],
)
def test_bad_configs(config, message, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("lab.py").touch()
    with pytest.raises(UsageError, match=message):
        jobs("--env=CartPole-v1", config)
    assert "lab" not in sys.modules
