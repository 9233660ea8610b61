import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from baselines import UsageError, common

AWKWARD = ["two words", "$HOME", "a;b", "it's", "*", "", "é"]


def printed(capsys):
    return re.sub(r"\x1b\[[\d;]+m", "", capsys.readouterr().out)


def test_tables():
    row = [1.5, np.float32(0), np.array(2e-5), -123456.0, 7, "longer than the width"]
    assert common.fmt_row(8, row) == " 1.50000 |  0.00000 | 2.00e-05 | -1.23e+05 |        7 | longer than the width"
    assert common.fmt_row(2, "ab", header=True) == " a |  b\n-------"


def test_colours():
    assert common.colorize("%s") == "\x1b[32m%s\x1b[0m"
    assert common.colorize("a", "red", bold=True, highlight=True) == "\x1b[41;1ma\x1b[0m"
    with pytest.raises(UsageError, match="Did you mean gray"):
        common.colorize("a", "grey")


def test_timed_indents_and_recovers_from_errors(capsys):
    with pytest.raises(KeyError), common.timed("fails"):
        raise KeyError
    with common.timed("outer"), common.timed("inner"):
        pass
    expected = r"=: fails\n=: outer\n\t=: inner\n\tdone in [\d.]+ seconds\ndone in [\d.]+ seconds\n"
    assert re.fullmatch(expected, printed(capsys))


def test_a_printed_command_reads_back(capsys):
    common.print_cmd([Path("my tool"), 3, *AWKWARD])
    assert shlex.split(printed(capsys)) == ["CMD:", "my tool", "3", *AWKWARD]


@pytest.mark.parametrize("shell", [False, True])
def test_arguments_reach_the_program_as_they_are(capfd, shell):
    code = "import json, os, sys; print(json.dumps([os.environ['GIVEN'], *sys.argv[1:]]))"
    common.ccap([sys.executable, "-c", code, 3, *AWKWARD], env={**os.environ, "GIVEN": "yes"}, shell=shell)
    assert json.loads(capfd.readouterr().out.splitlines()[-1]) == ["yes", "3", *AWKWARD]


def test_a_dry_command_is_not_run(capsys):
    failing = [sys.executable, "-c", "raise SystemExit(3)"]
    common.ccap(failing, dry=True)
    assert printed(capsys).startswith("DRY: ")
    with pytest.raises(subprocess.CalledProcessError):
        common.ccap(failing)


def test_git(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    git = ["git", "-C", tmp_path, "-c", "user.name=A", "-c", "user.email=a@example.com"]
    subprocess.check_call([*git, "init", "-q"])
    with pytest.raises(UsageError, match="Can't read a commit"):
        common.get_git_commit(tmp_path)
    subprocess.check_call([*git, "commit", "-q", "--allow-empty", "-m", "Café $HOME\n\n100%h"])
    assert common.get_git_commit(tmp_path) == subprocess.check_output([*git, "rev-parse", "HEAD"], text=True)[:7]
    assert common.get_git_commit_message(tmp_path) == "Café $HOME\n\n100%h"
