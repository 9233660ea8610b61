"""The manual's commands and programs run, with their step counts cut down."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

import baselines
from baselines.__main__ import main
from baselines.common import models
from tests.forks import Command
from tests.rank_pair import run_on_two_ranks
from tests.shortcuts import short_runs  # noqa: F401
from tests.support import ROOT, read_rows


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_readmes_commands(capsys):
    lines = [line.partition("#")[0] for block in blocks("README.md", "sh") for line in block.splitlines()]
    for line in lines:
        shortened = re.sub(r"--num_timesteps=(\d)e\d", lambda match: f"--num_timesteps={int(match[1]) * 1024}", line)
        match shlex.split(shortened):
            case ["python", "-m", "baselines.run", *flags]:
                main(["train", *flags])
            case ["baselines", *arguments]:
                main(arguments)
            case ["mpiexec", "-n", "2", "python", "-m", "baselines.run", *flags]:
                said = run_on_two_ranks(
                    "tests.mpi.command", FLAGS=shlex.join([*flags, "--nsteps=64", "--noptepochs=1"])
                )
                assert "Model: runs/ppo2-HalfCheetah-v5-" in said
            case [program, *_]:
                assert program in ("make", "pip")
    assert read_rows("runs/pole/progress.csv")[-1]["misc/total_timesteps"] == "2048"
    assert "Return: " in capsys.readouterr().out and Path("curve.png").stat().st_size > 5000


@pytest.mark.parametrize("page", ["docs/reference/python.md", "docs/guides/networks.md", "docs/guides/runs.md"])
def test_the_programs(page, capsys, monkeypatch):
    monkeypatch.setattr(models, "_factories", dict(models._factories))
    for program in blocks(page, "python"):
        exec(program.replace("100_000", "1024"), {})  # noqa: S102
        assert "| misc/total_timesteps    | 1.02e+03" in capsys.readouterr().out


@pytest.mark.parametrize("page", ["README.md", "docs/tutorials/first-run.md", "docs/guides/from-stable-baselines3.md"])
def test_the_programs_that_train_as_the_readmes_command_does(page):
    (program,) = blocks(page, "python")
    exec(program.replace("100_000", "0"), found := {})  # noqa: S102
    assert (found["model"].algorithm, found["model"].spec.recipe.env_id) == ("ppo2", "CartPole-v1")


def test_the_tutorial(monkeypatch, capsys):
    def shortened(text):
        text = re.sub(r"num_timesteps(=|: )\d+", r"num_timesteps\g<1>320", text)
        return text.replace("--trials=12 --finalists=2", "--trials=2 --finalists=1 --seeds=1 --jobs=1")

    env, serving = blocks("docs/tutorials/own-env.md", "python")
    Path("room.py").write_text(env)
    # Only the last run, which starts with a replay, gets as far as learning.
    Path("room.yaml").write_text(shortened(blocks("docs/tutorials/own-env.md", "yaml")[0]) + "learning_starts: 630\n")
    monkeypatch.setattr(sys, "path", list(sys.path))
    for line in "".join(blocks("docs/tutorials/own-env.md", "sh")[1:]).replace("\\\n", "").splitlines():
        arguments = shlex.split(shortened(line))[1:]
        if arguments[0] == "tune":  # from here it would import TensorFlow anew
            with Command(*arguments) as study:
                study.finish()
        else:
            main(arguments)
    assert 1000 < float(read_rows("runs/first/progress.csv")[-1]["info/watts"]) < 2000  # of random actions
    assert "Starting with 320 steps from the replay of runs/tuned" in capsys.readouterr().out
    assert all(Path(name).stat().st_size > 5000 for name in ("first.png", "tuned.png", "returns.html", "watts.html"))
    exec(serving, found := {})  # noqa: S102
    wanted = baselines.load("runs/fine").predict(found["cold_and_hot"])[0]
    assert found["watts"] == pytest.approx(wanted, rel=1e-4)


def test_links_lead_to_files_and_their_headings():
    def prose(page):
        return re.sub("```.*?```", "", page.read_text(), flags=re.S)

    def anchors(page):
        titles = re.findall("^#+ (.*)", prose(page), re.M)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for path, anchor in re.findall(r'(?:\]\(|src=")(?!http)([^)#"]*)#?([^)"]*)', prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name} links to {path}#{anchor}")
    assert broken == []


def test_the_page_of_options_is_current():
    generator = runpy.run_path(str(ROOT / "docs/generate_options.py"))
    assert generator["PAGE"].read_text() == generator["page"](), "Run make docs."
