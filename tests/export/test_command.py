"""`baselines export`, the example that serves its file, and what a failure leaves."""

import sys
from pathlib import Path

import gymnasium
import onnx
import pytest
from gymnasium import spaces

import baselines
from baselines import UsageError, export
from baselines.__main__ import main
from baselines.common.policies import build_policy
from baselines.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize
from baselines.kit import keras, tf
from tests.envs import Noise
from tests.export.comparing import description_of, observations, randomise
from tests.support import ROOT

VECTOR = spaces.Box(-2, 2, (3,))


def policy_of(network="mlp"):
    return build_policy(Noise(VECTOR, VECTOR), network, **({"num_layers": 0} if network == "mlp" else {}))()


def all_files():
    return {str(path): path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_the_command_describes_the_file_and_the_example_plays_it(server, capsys):
    flags = "--env=Pendulum-v1", "--network=lstm", "--nlstm=4", "--num_env=1", "--normalize=true", "--seed=0"
    main(["train", *flags, '--env_kwargs={"g": 3}', "--num_timesteps=0", "--save_path=model"])
    model, env = baselines.load("model"), gymnasium.make("Pendulum-v1", g=3)
    randomise(model, observations(env.observation_space))
    model.save("model")
    capsys.readouterr()

    main(["export", "model", "-o", "out/swing.onnx"])
    assert capsys.readouterr().out == (
        "Wrote out/swing.onnx. It matches predict on 64 made-up observations.\n"
        "Inputs:\n  observation: float32[batch, 3]\n  state: float32[batch, 8]\n"
        "Outputs:\n  action: float32[batch, 1]\n  next_state: float32[batch, 8]\n"
    )
    onnx.checker.check_model("out/swing.onnx", full_check=True)
    description = description_of("out/swing.onnx")
    assert (description["format_version"], description["algorithm"]) == (1, "ppo2")
    assert description["env"]["env_id"] == "Pendulum-v1"
    assert description["observation_space"] == {"type": "Box", "low": [-1, -1, -8], "high": [1, 1, 8]}
    assert description["action_space"] == {"type": "Box", "low": -2, "high": 2}

    obs, state, expected = env.reset(seed=3)[0], None, 0
    for _ in range(200):
        action, state = model.predict(obs, state=state)
        obs, reward, *_ = env.step(action)
        expected += reward
    file = Path("out/swing.onnx").absolute()
    printed = server.run_program(ROOT / "examples/serve_onnx.py", file, "Pendulum-v1", "--seed=3")
    assert float(printed.removeprefix("Return: ")) == pytest.approx(expected, rel=1e-4)


def test_the_example_passes_the_masks(server):
    env_id = "tests.envs:Masked-v0"  # it fails on a forbidden action
    main(["train", f"--env={env_id}", "--mask_actions=true", "--num_env=1", "--num_timesteps=0", "--save_path=model"])
    main(["export", "model", "--output=masked.onnx"])
    assert description_of("masked.onnx")["observation_space"] == {"type": "Box", "low": "-inf", "high": "inf"}
    assert "Return: " in server.run_program(ROOT / "examples/serve_onnx.py", Path("masked.onnx").absolute(), env_id)


def test_the_example_nests_the_parts_of_an_action(server):
    env_id = "tests.envs:Hybrid-v0"  # it fails on an action outside its space
    export(build_policy(gymnasium.make(env_id), "mlp", num_layers=0)(), "hybrid.onnx")
    assert (
        server.run_program(ROOT / "examples/serve_onnx.py", Path("hybrid.onnx").absolute(), env_id) == "Return: 3.0\n"
    )


@pytest.mark.parametrize("module", ["tensorflow", "keras", "baselines"])
def test_the_serving_process_lacks(module, server):
    Path("program.py").write_text(f"import {module}")
    with pytest.raises(AssertionError, match="ModuleNotFoundError"):
        server.run_program(Path("program.py").absolute())


def test_bad_input_changes_nothing(capsys, monkeypatch):
    policy_of().save("model")
    Path("photos").mkdir()
    Path("photos/cat.png").write_text("a cat")
    before = all_files()
    for arguments, message in [
        ("model", "required: -o"),
        ("model -o out --format=tflite", "invalid choice"),
        ("model -o out --stochastic", "no option --stochastic"),
        ("absent -o out", "absent"),
        ("model -o model", "model exists and is not an earlier export"),
        ("model -o photos/cat.png", "not an earlier export"),
        ("model -o photos", "names the folder photos"),
        ("model -o model/inner", "Can't write in"),
        ("model -o photos --format=savedmodel", "holds files other than those of an earlier export"),
        ("model -o model --format=savedmodel", "is a file, and a SavedModel is a folder"),
        ("model -o . --format=savedmodel", "working folder"),
    ]:
        with pytest.raises(SystemExit, match="2"):
            main(["export", *arguments.split()])
        assert message in capsys.readouterr().err, arguments
    with pytest.raises(UsageError, match="Can't export a str"):
        export("model", "out")
    with pytest.raises(UsageError, match="format must be 'onnx' or 'savedmodel'"):
        export(policy_of(), "out", format="tflite")
    stacked = VecFrameStack(VecNormalize(DummyVecEnv([lambda: Noise(VECTOR, VECTOR)])), 2)
    with pytest.raises(UsageError, match="put VecNormalize outermost"):
        export(build_policy(stacked, "mlp", num_layers=0)(), "out")
    monkeypatch.setitem(sys.modules, "tf2onnx", None)
    with pytest.raises(UsageError, match=r'needs tf2onnx.*pip install ".\[onnx\]"'):
        export(policy_of(), "out")
    assert all_files() == before


@pytest.mark.parametrize(
    ("format", "of_python"), [("onnx", "no counterpart of .*PyFunc"), ("savedmodel", "Python code")]
)
def test_only_a_checked_export_replaces_an_earlier_one(format, of_python):
    export(policy_of(), "out", format=format)
    before = all_files()
    mixing_rows = keras.layers.Lambda(lambda x: 99 * (x - tf.reduce_mean(x, axis=0)))
    with pytest.raises(UsageError, match="doesn't act as predict does"):
        export(policy_of(mixing_rows), "out", format=format)
    in_python = keras.layers.Lambda(lambda x: tf.reshape(tf.numpy_function(abs, [x], tf.float32), (-1, 3)), (3,))
    with pytest.raises(UsageError, match=of_python):
        export(policy_of(in_python), "out", format=format)
    assert all_files() == before

    export(policy_of(), "out", format=format)
    assert all_files().keys() == before.keys() and all_files() != before
    if format == "savedmodel":
        Path("out/variables/notes.txt").write_text("mine")
        with pytest.raises(UsageError, match="holds files other than"):
            export(policy_of(), "out", format=format)
