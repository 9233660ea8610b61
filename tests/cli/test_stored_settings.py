"""What a model or a run has stored is data: it imports nothing, chooses no path to write, and stays true."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import baselines
from baselines import RunOptions, UsageError, run
from baselines.__main__ import main
from baselines._algorithms import ALGORITHMS
from baselines._storage.model_file import MODEL_FORMAT
from baselines._training.keywords import revived
from baselines._training.metadata import describe
from baselines.ppo2 import defaults
from tests import toy
from tests.her import envs  # noqa: F401
from tests.support import flat_weights

SMALL = [f"--alg={toy.ALG}", "--num_layers=0", "--seed=0"]
PPO2 = [
    "--alg=ppo2",
    "--nsteps=32",
    "--num_env=1",
    "--nminibatches=1",
    "--noptepochs=1",
    "--num_layers=1",
    "--num_hidden=4",
]
MODULE = """
import pathlib, gymnasium
from tests.envs import Counter
pathlib.Path("imported").touch()

def make(report=None, **options):
    if report:
        pathlib.Path(report).write_text("written by the env")
    return Counter()

gymnasium.registry.pop("Reporting-v0", None)
gymnasium.register("Reporting-v0", make)
"""


def train(*flags, env="CartPole-v1", folder="run", steps=32):
    return run.main([f"--env={env}", f"--num_timesteps={steps}", f"--log_path={folder}", *SMALL, *flags])


def resume(*flags, folder="run"):
    return run.main(["--resume", f"--log_path={folder}", *flags])


def metadata(folder="run"):
    return json.loads(Path(folder, "metadata.json").read_text())


def contents(folder="run"):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file() and file.name != "log.txt"}


@pytest.fixture
def refusal(capsys):
    def refuse(command, *args, **keywords):
        with pytest.raises(SystemExit) as stop:
            command(*args, **keywords)
        assert stop.value.code == 2
        return capsys.readouterr().err

    return refuse


@pytest.fixture
def forget_module(monkeypatch):
    """Offers the module `mine`. After a call, another import of it would leave the file `imported`."""

    def forget():
        sys.modules.pop("mine", None)
        Path("imported").unlink(missing_ok=True)

    Path("mine.py").write_text(MODULE)
    monkeypatch.syspath_prepend(".")
    yield forget
    forget()


def test_the_module_that_a_model_names_is_neither_imported_nor_offered(forget_module, refusal, capsys):
    train(env="mine:CartPole-v1")
    assert (
        "baselines evaluate run/model.safetensors --env=mine:CartPole-v1 --alg=tests.toy:toy" in capsys.readouterr().out
    )
    forget_module()

    run.main(["--load_path=run", "--num_timesteps=0"])
    run.main(["--load_path=run", "--num_timesteps=32", "--log_path=next", *SMALL])
    train("--load_path=run", "--eval_episodes=1", folder="plain")
    main(["evaluate", "run", "--episodes=1"])
    assert "mine" not in capsys.readouterr().out
    assert "Repeat --env=mine:CartPole-v1 to resume" in refusal(resume)
    baselines.load("run").save("copy")
    assert MODEL_FORMAT.read("copy")["env"]["recipe"]["env_id"] == "mine:CartPole-v1"
    resume("--env=CartPole-v1", "--num_timesteps=64")
    assert not Path("imported").exists()


def test_a_stored_command_line_has_no_say(forget_module, refusal):
    train("--lr=0.01", steps=64)
    shutil.copytree("run", "untouched")
    stored = metadata()
    stored["command"] += ["--eval-env=mine:CartPole-v1", "--save-path=elsewhere", "--lr=0.5"]
    Path("run/metadata.json").write_text(json.dumps(stored))

    resumed = resume("--num_timesteps=96")
    assert np.array_equal(flat_weights(resumed), flat_weights(resume("--num_timesteps=96", folder="untouched")))

    stored["options"]["eval_env"] = "mine:Reporting-v0"
    Path("run/metadata.json").write_text(json.dumps(stored))
    assert "Repeat --eval_env=mine:Reporting-v0 to resume" in refusal(resume)
    assert not Path("imported").exists() and not Path("elsewhere").exists()


def test_a_resume_keeps_the_runs_settings_when_a_preset_has_changed(monkeypatch):
    flags = [*PPO2, "--activation=tf.nn.relu", "--eval_episodes=1", "--checkpoint_interval=32", "--reward_scale=2"]
    unbroken = train(*flags, steps=96)
    shutil.copytree("run", "unbroken")
    shutil.rmtree("run/checkpoints/step-000000000096")
    monkeypatch.setattr(defaults, "classic_control", lambda: {"gamma": 0.5, "target_kl": 1e-9})
    assert np.array_equal(flat_weights(resume()), flat_weights(unbroken))
    same = {"training_seconds": 0, "options": metadata("unbroken")["options"] | {"resume": True}}
    assert metadata() | {"training_seconds": 0} == metadata("unbroken") | same


@pytest.mark.parametrize("alg", ALGORITHMS)
def test_every_preset_comes_back_from_its_description(alg):
    presets = run.get_alg_module(alg, "defaults")
    for family in presets.__all__:
        for name, value in getattr(presets, family)().items():
            back = revived({name: json.loads(json.dumps(describe(value)))})[name]
            assert describe(back) == describe(value) and callable(back) == callable(value), (family, name)


@pytest.mark.parametrize(
    ("flags", "target"),
    [
        (["--env=CartPole-v1", *SMALL, "--save_path=final"], "final"),
        (["--alg=deepq", "--env=CartPole-v1", "--learning_starts=999", "--checkpoint_path=final"], "final/model"),
        (
            shlex.split(
                "--alg=her --env=Point-v0 --num_env=1 --n_cycles=1 --hidden=4 --layers=1 "
                "--n_batches=1 --n_test_rollouts=0 --save_path=final"
            ),
            "final/model.safetensors",
        ),
    ],
    ids=["shared", "deepq", "her"],
)
def test_a_resume_writes_only_where_its_own_flags_say(flags, target, capsys):
    run.main([*flags, "--num_timesteps=100", "--log_path=run"])
    trained = Path(target).read_bytes()
    Path("other", target).parent.mkdir(parents=True)
    Path("other", target).write_text("someone's work")

    os.chdir("other")
    resume("--num_timesteps=200", folder="../run")
    assert Path(target).read_text() == "someone's work" and Path("..", target).read_bytes() == trained
    assert f"Repeat {flags[-1].partition('=')[0]} to write there again" in capsys.readouterr().out

    os.chdir("..")
    resume("--num_timesteps=300", flags[-1])
    assert Path(target).read_bytes() != trained


def test_an_envs_keyword_that_names_a_path_has_to_be_repeated(forget_module, refusal, capsys):
    env, keywords = "--env=mine:Reporting-v0", '--env_kwargs={"report": "out.txt", "level": "hard"}'
    train(keywords, env="mine:Reporting-v0")
    offered = shlex.split(capsys.readouterr().out.partition("Next:")[2].splitlines()[0])
    os.remove("out.txt")

    advice = """repeat '--env_kwargs={"report": "out.txt"}'"""
    assert advice in refusal(resume, env)
    assert advice in refusal(main, ["evaluate", "run", env])
    assert advice in refusal(run.main, ["--load_path=run", "--num_timesteps=0"])
    with pytest.raises(UsageError, match=r"pass them to baselines\.load as env_kwargs"):
        baselines.load("run").make_env()
    assert not Path("out.txt").exists()

    assert baselines.load("run", env_kwargs={"report": "own.txt"}).make_env().spec.kwargs["level"] == "hard"
    resume(env, '--env_kwargs={"report": "out.txt"}', "--num_timesteps=64")
    main(offered[1:])
    assert Path("own.txt").exists() and Path("out.txt").exists()


def test_a_model_gives_a_new_run_only_the_options_of_its_network(forget_module):
    flags = ["--alg=deepq", "--env=CartPole-v1", "--learning_starts=999", "--num_timesteps=64"]
    run.main([*flags, "--log_path=run", "--hiddens=[3]"])
    saved = MODEL_FORMAT.read("run/model.safetensors")
    saved["network"] |= {"checkpoint_path": "elsewhere", "log_path": "elsewhere", "eval_env": "mine:CartPole-v1"}
    MODEL_FORMAT.write("model", saved)
    run.main([*flags, "--log_path=next", "--load_path=model"])
    assert metadata("next")["arguments"]["hiddens"] == [3]
    assert not Path("imported").exists() and not Path("elsewhere").exists()


def test_a_resume_cannot_start_from_another_model(refusal):
    train("--save_path=first", folder="scratch")
    train("--save_path=second", folder="longer", steps=64)
    train("--load_path=first")
    before = contents()
    assert "load_path was first and is now second" in refusal(resume, "--load_path=second", "--num_timesteps=64")
    assert "load_path was None and is now first" in refusal(resume, "--load_path=first", folder="scratch")
    assert contents() == before

    os.rename("first", "moved")
    resume("--load_path=moved", "--num_timesteps=64")
    assert metadata()["arguments"]["load_path"] == "first"


def test_a_call_that_leaves_out_load_path_goes_on_with_the_same_run():
    def learn(steps, **keywords):
        options = RunOptions(log_path="run", resume=True)
        return toy.learn(env="CartPole-v1", total_timesteps=steps, seed=0, num_layers=0, options=options, **keywords)

    learn(0).save("start")
    learn(32, load_path="start")
    learn(64)
    assert metadata()["arguments"]["load_path"] == "start"
    with pytest.raises(UsageError, match="load_path was start and is now run"):
        learn(96, load_path="run")


def test_a_command_with_nothing_left_to_do_changes_no_file(capsys):
    train("--resume")
    resume("--num_timesteps=96", "--checkpoint_interval=32")
    before = contents()
    train("--resume")
    resume("--log_interval=7")
    assert capsys.readouterr().out.count("complete at step 96") == 2 and contents() == before
    assert metadata()["arguments"]["total_timesteps"] == 96 and "--num_timesteps=96" in metadata()["command"]

    # As if it had been killed on its way.
    shutil.rmtree("run/checkpoints/step-000000000096")
    unfinished = {name: value for name, value in metadata().items() if name not in ("ended", "training_seconds")}
    Path("run/metadata.json").write_text(json.dumps(unfinished))
    train("--resume")
    assert "at step 64 already, on its way to 96" in capsys.readouterr().out and metadata() == unfinished


def test_a_run_that_has_lost_its_checkpoints_is_not_trained_again(refusal):
    train()
    shutil.rmtree("run/checkpoints")
    before = contents()
    assert "--load_path=" in refusal(resume, "--num_timesteps=64")
    assert "--load_path=" in refusal(train, "--resume")
    assert contents() == before


def test_damaged_settings_are_named(refusal):
    train()
    whole = metadata()
    for change, message in (
        ({"arguments": 3}, "metadata.json are damaged"),
        ({"env": {"env_id": 3, "env_type": "other"}}, "env_id must be text"),
        ({"format_version": 3}, "Upgrade baselines"),
    ):
        Path("run/metadata.json").write_text(json.dumps(whole | change))
        assert message in refusal(resume)


def test_none_is_no_path_and_a_folder_may_start_with_a_dash(capsys):
    train("--save_path=None", folder="-run")
    assert not Path("None").exists()
    evaluate, _, plot = capsys.readouterr().out.partition("Next:")[2].splitlines()
    for line in (evaluate, plot):
        main(shlex.split(line)[1:])
    assert Path("curve.png").exists()
    train(folder="None")
    assert not Path("None").exists() and len(list(Path("runs").iterdir())) == 1


def test_a_live_runs_folder_gives_its_newest_checkpoints_model():
    seen, loaded = [], []

    def look(status):
        if seen:
            loaded.append(flat_weights(baselines.load("run")))
        seen.append(flat_weights(status.model))

    for steps in (64, 128):  # the second has the final model of the first in its folder
        options = RunOptions(log_path="run", resume=True, checkpoint_interval=1, callbacks=[look])
        toy.learn(env="CartPole-v1", total_timesteps=steps, seed=0, num_layers=0, options=options)
    assert len(loaded) == 3 and np.array_equal(loaded, seen[:-1])


def test_no_file_in_the_working_folder_is_overwritten_through_an_envs_keyword(forget_module, refusal):
    names = {"report": "notes", "a": "my-trades.csv", "b": "2024.csv", "c": "run.1", "d": "my trades.csv"}
    train(f"--env_kwargs={json.dumps(names | {'version': '1.5'})}", env="mine:Reporting-v0")
    for name in names.values():
        Path(name).write_text("someone's work")
    assert json.dumps(names) in refusal(resume, "--env=mine:Reporting-v0")
    assert Path("notes").read_text() == "someone's work"


def test_the_first_command_leaves_a_longer_run_that_has_failed_alone():
    def interrupt(status):
        if status.steps == 96:
            raise KeyboardInterrupt

    def learn(steps):
        options = RunOptions(log_path="run", resume=True, callbacks=[interrupt])
        toy.learn(env="CartPole-v1", total_timesteps=steps, seed=0, num_layers=0, options=options)

    learn(32)
    with pytest.raises(KeyboardInterrupt):
        learn(320)
    before = Path("run/model.safetensors").read_bytes(), metadata()
    learn(32)
    assert (Path("run/model.safetensors").read_bytes(), metadata()) == before and metadata()["ended"] == "failed"


def test_deepqs_best_model_is_no_start_for_a_resume(refusal):
    flags = ["--alg=deepq", "--env=CartPole-v1", "--learning_starts=999", "--checkpoint_path=best"]
    run.main([*flags, "--num_timesteps=64", "--log_path=run"])
    resume("--checkpoint_path=best", "--num_timesteps=128")
    assert metadata()["arguments"]["load_path"] is None
    assert "load_path was None" in refusal(resume, "--checkpoint_path=best", "--load_path=best/model")
