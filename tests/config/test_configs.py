"""Training from a config, and repeating a run from its own."""

import functools
import json
import shlex
import sys
from pathlib import Path
from unittest import mock

import gymnasium
import numpy as np
import pytest

from baselines import RunOptions, UsageError, run
from baselines._config import flag_text, read_config, reads_back
from baselines._flag_values import guess_value
from baselines._tensor.backend import tf
from baselines._training.keywords import known_flags, parse_flag
from tests import toy
from tests.rank_pair import run_on_two_ranks
from tests.support import flat_weights, stop_at

BASE = f"alg: {toy.ALG}\nenv: CartPole-v1\nnum_timesteps: 8\nnsteps: 4\nnum_layers: 0\n"
CONFIG = "run/config.yaml"
MODULE = """
import pathlib, gymnasium
pathlib.Path("imported").touch()
gymnasium.register("FromConfig-v0", lambda report: gymnasium.make("CartPole-v1").unwrapped)
class Plain(gymnasium.Wrapper): pass
"""
train = functools.partial(toy.train, num_layers=0)


def write(text):
    Path("c.yaml").write_text(text)
    return "--config=c.yaml"


def metadata(folder="run"):
    return json.loads(Path(folder, "metadata.json").read_text())


def assert_same(first, second):
    np.testing.assert_equal(first.get_state(), second.get_state())


def test_flags_and_keywords_beat_the_config_which_beats_the_model():
    train("start", "Pendulum-v1", 4, env_kwargs={"g": 1.0, "max_episode_steps": 5})
    settings = "load_path: start\nnum-timesteps: 2*4\nnsteps: 4\nlr: 3e-4\ngamma: 0.5\nseed: 1\neval_episodes: 2\n"
    flag = write(settings + "env_kwargs: {g: 2e0}\nlog_format: [csv, json]\ninfo_keywords: a, b\nmask_actions: no\n")
    by_command = run.main([flag, "--gamma=0.9", "--log_path=run", "--eval_episodes=1", "--info_keywords="])
    by_call = toy.learn(config="c.yaml", gamma=0.9, info_keywords=[], options=RunOptions(log_path="b", eval_episodes=1))
    assert_same(by_command, by_call)
    for found in (metadata(), metadata("b")):
        assert (found["arguments"]["lr"], found["arguments"]["gamma"]) == (3e-4, 0.9)
        assert found["env"]["env_kwargs"] == {"g": 2.0, "max_episode_steps": 5}
        assert (found["options"]["eval_episodes"], found["options"]["log_format"]) == (1, ["csv", "json"])


def test_lists_of_words_take_commas():
    option = known_flags(toy.learn._definition, [])[0]["info_keywords"]
    for text in ("cost,crashes", "[cost, crashes]", "['cost', 'crashes']"):
        assert parse_flag("info_keywords", text, option) == ["cost", "crashes"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("gama: 1", "no key gama for toy. Did you mean gamma?"),
        ("learning_rate: 1", "Here it is called lr."),
        ("seed: 010", "not '010'"),
        ("search: {lr: [1, 2]}", "baselines tune"),
        ("log_path: else where", "give '--log_path=else where'"),
        ("save_path: model", "give --save_path=model"),
        ("wrappers: [TimeLimt]", "Did you mean TimeLimit?"),
        ("wrappers:\n- RecordVideo: {video_folder: films}", "give '--wrapper=RecordVideo("),
        ("wrappers: ['os:getcwd']", "give --wrapper=os:getcwd"),
        ("wrappers: ['baselines.common.wrappers:gymnasium.make']", "can't choose to run"),
        ("callbacks: [a]", "in Python"),
    ],
)
def test_a_bad_key_is_refused_with_the_file(refusal, line, message):
    said = refusal("train", write(BASE + line))
    assert "In c.yaml" in said and message in said
    assert [path.name for path in Path().iterdir()] == ["c.yaml"]


def test_a_config_imports_nothing_until_the_flags_of_its_refusal_are_given(refusal, monkeypatch, tmp_path):
    Path("from_config.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    own = "env_kwargs: {report: out/a.txt}\nwrappers: [FlattenObservation, 'from_config:Plain']\n"
    flag = write(BASE.replace("CartPole-v1", "from_config:FromConfig-v0") + own)
    said = refusal("train", flag)
    with pytest.raises(UsageError, match="never imports"):
        toy.learn(config="c.yaml")
    assert not Path("imported").exists()
    try:
        model = run.main([flag, *shlex.split(said.partition("give ")[2].partition(" too,")[0])])
    finally:
        del sys.modules["from_config"], gymnasium.registry["FromConfig-v0"]
    assert model.spec.recipe.get_state()["wrappers"] == ["FlattenObservation", "from_config:Plain"]


def test_a_run_repeats_whatever_becomes_of_the_presets(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(toy.presets, "ENV_PRESETS", {"other": {"num_env": 2, "normalize": True}})
        patch.setattr(toy.presets, "other", lambda: {"lam": 0.5, "num_layers": 1}, raising=False)
        added = {"wrappers": ["TimeLimit(max_episode_steps=3)"], "frame_stack": 2, "reward_scale": 3}
        first = toy.train("run", "CartPole-v1", 16, seed=None, activation=tf.nn.relu, **added)
    recorded = Path(CONFIG).read_text()
    assert_same(toy.learn(config=CONFIG), first)
    assert_same(run.main([f"--config={CONFIG}", "--log_path=run"]), first)
    assert Path("run/.previous/1/config.yaml").read_text() == recorded
    assert "path" not in recorded


def test_an_extended_run_repeats_in_stages():
    flags = ["--lr=lambda f: 0.1 * f", "--log_path=run"]
    run.main([write(BASE), *flags])
    toy.learn(config=CONFIG, log_path="run", resume=True, total_timesteps=40, callbacks=[stop_at(16)])
    last = run.main(["--config=c.yaml", *flags, "--resume", "--num_timesteps=24"])
    stages = [{"until": 8, "num_timesteps": 8}, {"until": 16, "num_timesteps": 40}]
    assert read_config(CONFIG)["earlier_budgets"] == stages
    assert_same(toy.learn(config=CONFIG, callbacks=[]), last)
    Path(CONFIG).write_text(Path(CONFIG).read_text().replace("needs: [callbacks]", ""))
    assert_same(run.main([f"--config={CONFIG}", "--log_path=again"]), last)
    assert read_config("again/config.yaml")["earlier_budgets"] == stages
    straight = toy.learn(config=CONFIG, total_timesteps=24)
    assert not np.array_equal(flat_weights(straight), flat_weights(last))


def test_what_no_file_can_hold_has_to_be_given_again(refusal):
    def objects():
        return {"env": gymnasium.make("CartPole-v1"), "lr": lambda f: f, "wrappers": [lambda env: env]}

    first = toy.learn(total_timesteps=8, nsteps=4, log_path="run", **objects())
    assert "env, wrappers, lr, which no file can hold" in refusal("train", f"--config={CONFIG}")
    with pytest.raises(UsageError, match="The run had lr,"):
        toy.learn(config=CONFIG, env="CartPole-v1", wrappers=[])
    assert_same(toy.learn(config=CONFIG, **objects()), first)


def test_an_env_keeps_its_owners_seed_in_the_repeat_too():
    def seeded():
        env = gymnasium.make("CartPole-v1")
        env.reset(seed=5)
        return env

    first = train("run", seeded(), 8, seed=None)
    assert_same(toy.learn(config=CONFIG, env=seeded()), first)


def test_the_model_that_a_run_began_with_must_be_the_same(monkeypatch):
    train("start", "CartPole-v1", 4)
    first = train("run", None, 4, load_path="start")
    monkeypatch.chdir("run")
    assert_same(toy.learn(config="config.yaml"), first)
    train("../start", "CartPole-v1", 4, seed=1)
    with pytest.raises(UsageError, match="no longer the model"):
        toy.learn(config="config.yaml")


def test_a_resume_keeps_a_file_of_the_users():
    train("run", "CartPole-v1", 4)
    Path(CONFIG).write_text("mine: 1\n")
    train("run", "CartPole-v1", 8, resume=True)
    assert Path("run/.previous/1/config.yaml").read_text() == "mine: 1\n"


def test_a_run_of_two_ranks_repeats_only_on_two():
    run_on_two_ranks("tests.config.two_ranks")
    with pytest.raises(UsageError, match="mpiexec -n 2"):
        toy.learn(config="ranks/config.yaml")
    toy.train("ranks", "CartPole-v1", 40, seed=None, resume=True)
    with pytest.raises(UsageError, match="resume at step 32 was inexact"):
        toy.learn(config="ranks/config.yaml")


def test_a_resume_in_the_middle_of_an_update_is_no_run_to_repeat():
    with mock.patch("baselines.kit.estimate_advantages", side_effect=[np.ones(4), KeyError]), pytest.raises(KeyError):
        train("run", "CartPole-v1", 16)
    train("run", "CartPole-v1", 16, resume=True)
    assert "inexact" in read_config(CONFIG)


def test_no_file_switches_a_tracker_on(monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    Path("theirs.yaml").write_text("env: CartPole-v1\nnum_timesteps: 0\nlog_format: [csv, mlflow]")
    with pytest.raises(UsageError, match="give --log_format=csv,mlflow too"):
        toy.learn(config="theirs.yaml")
    assert toy.learn(config="theirs.yaml", log_format="csv").algorithm == "toy"


@pytest.mark.parametrize(("value", "is_held"), [((0.7, np.inf), True), (("inf", -np.inf), True), (("x=1",), False)])
def test_env_kwargs_come_back_as_they_were_or_are_asked_for(value, is_held):
    assert reads_back("env_kwargs", {"z": value}) == is_held
    assert guess_value(flag_text({"z": value})) == {"z": value}
