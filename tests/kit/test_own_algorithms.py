"""The manual's two algorithms, and a changed copy of ours, get all that the built-in ones have."""

import importlib
import inspect
import itertools
import re
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import baselines
from baselines import UsageError, kit, ppo2
from baselines.__main__ import main
from baselines.kit.testing import Contract
from tests.contract.copies import copy_algorithm
from tests.rank_pair import run_on_two_ranks
from tests.support import ROOT, flat_weights, read_rows

SMALL_PPO = {"env": "Pendulum-v1", "num_env": 2, "num_hidden": 8, "nsteps": 32, "nminibatches": 2, "noptepochs": 2}


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    return importlib.import_module


def exported_action(model, obs):
    baselines.export(model, "policy.onnx")
    return onnxruntime.InferenceSession("policy.onnx").run(None, {"observation": obs})[0]


def test_the_manual_shows_the_examples_as_they_are():
    shown = re.findall("```python\n(.*?)```", (ROOT / "docs/tutorials/own-algorithm.md").read_text(), re.S)
    files = [(ROOT / "examples" / name).read_text() for name in ("reinforce.py", "smooth_ppo.py")]
    assert all(text in shown for text in files)
    assert len(files[0].splitlines()) < 60


def test_reinforce_keeps_the_contract(example):
    Contract(example("reinforce").learn, "runs", 256, env="CartPole-v1", nsteps=32, num_hidden=8).check_all()


def test_reinforce_learns_from_the_command_line_and_exports(example):
    main(
        ["train", "--alg=reinforce:reinforce", "--env=CartPole-v1", "--num_timesteps=2e4", "--seed=0", "--log_path=run"]
    )
    model, obs = baselines.load("run"), np.random.default_rng(0).normal(0, 0.1, (20, 4)).astype(np.float32)
    assert baselines.evaluate(model, episodes=3, seed=0).returns.mean() > 150  # chance gives 22
    assert np.array_equal(exported_action(model, obs), model.predict(obs)[0])


def test_the_variant_keeps_the_contract(example):
    Contract(example("smooth_ppo").learn, "runs", 256, smoothness=2, **SMALL_PPO).check_all()
    assert baselines.load("runs/unbroken").agent.smoothness == 2


def test_the_added_loss_has_its_effect_and_without_it_the_variant_is_ppo2(example):
    settings, learn = {"total_timesteps": 512, "seed": 0, "lr": 0.01, **SMALL_PPO}, example("smooth_ppo").learn
    off, on = (learn(smoothness=weight, log_path=f"run{weight}", **settings) for weight in (0, 10_000))
    np.testing.assert_allclose(flat_weights(off), flat_weights(ppo2.learn(**settings)), atol=1e-5)
    rough, smooth = (float(read_rows(f"run{weight}/progress.csv")[-1]["loss/roughness"]) for weight in (0, 10_000))
    assert smooth < rough / 10
    obs = np.ones((1, 3), np.float32)
    np.testing.assert_allclose(exported_action(on, obs), on.predict(obs)[0], atol=1e-5)


def test_a_changed_copy_of_td3_and_an_example_run_on_two_ranks_and_export(monkeypatch):
    name = copy_algorithm("td3", Path.cwd())
    Path(name).rename(name := "halved")
    for file, old, new in [
        ("td3.py", '"my_td3"', '"halved"'),
        (
            "agent.py",
            "kit.TanhPolicy(spec, self.actor,",
            "kit.TanhPolicy(spec, self.actor, kit.keras.layers.Rescaling(0.5),",
        ),
    ]:
        text = Path(name, file).read_text()
        assert old in text
        Path(name, file).write_text(text.replace(old, new))
    run_on_two_ranks("tests.kit.own_ranks")
    for alg in ("halved", "reinforce"):
        np.testing.assert_equal(*(np.load(f"{alg}-{rank}.npy") for rank in (0, 1)))
    with pytest.raises(UsageError, match=r"--alg=halved\.td3:halved"):
        baselines.load("halved-run")
    assert name not in sys.modules
    monkeypatch.syspath_prepend(Path.cwd())
    importlib.import_module(name)
    model, obs = baselines.load("halved-run"), np.ones((1, 3), np.float32)
    expected = 2 * np.tanh(0.5 * model.agent.actor(obs))
    np.testing.assert_allclose([model.predict(obs)[0], exported_action(model, obs)], [expected, expected], atol=1e-5)


def test_the_contract_finds_state_that_no_checkpoint_holds(example):
    @kit.algorithm("forgetful", example("reinforce").Agent)
    def learn():
        run = kit.current_run()
        agent, counter = run.build(), itertools.count()
        for _ in run.updates(8):
            agent.policy.value_head.bias.assign([next(counter)])

    with pytest.raises(AssertionError, match="The resumed run differs"):
        Contract(learn, "runs", 64, env="CartPole-v1").check_resuming()


def test_the_contract_finds_numbers_that_no_seed_decides(example):
    @kit.algorithm("unseeded", example("reinforce").Agent)
    def learn():
        run = kit.current_run()
        run.build().policy.value_head.bias.assign([np.random.default_rng().random()])
        list(run.updates(8))

    with pytest.raises(AssertionError, match="The repeated run differs"):
        Contract(learn, "runs", 64, env="CartPole-v1").check_repeating()


def test_a_loop_that_is_left_early_still_saves_its_model(example):
    @kit.algorithm("impatient", example("reinforce").Agent)
    def learn():
        run = kit.current_run()
        run.build()
        for update in run.updates(8):
            if update == 3:
                break

    learn(env="CartPole-v1", total_timesteps=80, log_path="run")
    assert read_rows("run/progress.csv")[-1]["total_timesteps"] == "24"
    assert baselines.load("run").algorithm == "impatient"


def test_the_manual_lists_every_name_of_the_kit():
    listed = set(re.findall(r"`(\w+)", (ROOT / "docs/reference/kit.md").read_text()))
    names = {name for name, thing in vars(kit).items() if name[0] != "_" and not inspect.ismodule(thing)}
    assert names <= listed


def test_a_part_whose_state_has_grown_is_loaded_whole():
    class History(list):
        def get_state(self):
            return {"seen": np.array(self)}

        def set_state(self, state):
            self[:] = state["seen"].tolist()

    class Agent:
        def __init__(self, spec, network):
            self.history = History()

    @kit.algorithm("historian", Agent)
    def learn():
        run = kit.current_run()
        run.build().history.extend(run.updates(1))

    learn(env="CartPole-v1", total_timesteps=3, log_path="run")
    assert baselines.load("run").agent.history == [1, 2, 3]
