"""Old models on the command line and in runs, those that OpenAI Baselines itself wrote included."""

import json
import os

import joblib
import numpy as np
import pytest

import baselines
from baselines import RunOptions, a2c, run
from baselines.__main__ import main
from tests.her import envs  # noqa: F401
from tests.legacy.old_files import Graph, assert_close, cartpole_file, scores
from tests.support import REFERENCE, flat_weights, needs_reference

OBS = np.random.default_rng(0).normal(size=(5, 4))
PPO = ["--nsteps=8", "--nminibatches=1", "--noptepochs=1", "--num_timesteps=8"]
REFERENCE_RUNS = {
    "a2c_cartpole_model": ["--env=CartPole-v1", "--num_timesteps=8"],
    "deepq_cartpole_model": ["--env=CartPole-v1", "--num_timesteps=64", "--learning_starts=0"],
    "ppo2_cartpole_lstm": ["--env=CartPole-v1", *PPO],
    "ppo2_cartpole_model": ["--env=CartPole-v1", *PPO],
    "ppo2_pendulum_model": ["--env=Pendulum-v1", *PPO],
}


@needs_reference
def test_no_reference_model_is_left_out():
    assert {file.stem for file in REFERENCE.glob("models/*.joblib")} == set(REFERENCE_RUNS)


@needs_reference
@pytest.mark.parametrize("name", REFERENCE_RUNS)
def test_a_reference_model_acts_as_recorded(name):
    path, recorded = REFERENCE / "models" / f"{name}.joblib", np.load(REFERENCE / "models" / f"{name}.npz")
    model = baselines.load(path, env=REFERENCE_RUNS[name][0].removeprefix("--env="))
    steps = recorded["obs"].reshape(8, 4, 4) if "lstm" in name else [recorded["obs"]]
    state, actions, found = np.zeros((4, 64), np.float32) if "lstm" in name else None, [], []
    for obs in steps:
        found += [scores(model, obs, state)] if "value" in recorded else []
        action, state = model.predict(obs, state=state)
        actions.append(action)
    wanted = np.clip(recorded["action"], -2, 2)  # Pendulum's bounds
    assert_close([np.reshape(actions, wanted.shape)], [wanted])
    if "value" in recorded:
        wanted = recorded["logits" if "logits" in recorded else "mean"], recorded["value"]
        assert_close([np.reshape(x, y.shape) for x, y in zip(zip(*found, strict=True), wanted, strict=True)], wanted)

    optimizer, arrays = model.get_state()["optimizer"], joblib.load(path)
    for slot, endings in {"mean": "/Adam:0", "mean_square": ("/Adam_1:0", "/RMSProp:0")}.items():
        wanted = [x for key, array in arrays.items() if key.endswith(endings) for x in array.ravel().tolist()]
        np.testing.assert_array_equal(optimizer.get(slot, []), wanted)
    assert name != "ppo2_cartpole_lstm" or optimizer["steps"] == 128


@needs_reference
@pytest.mark.parametrize("name", sorted(REFERENCE_RUNS.keys() - {"ppo2_cartpole_model"}))  # ppo2 has two others
def test_a_reference_model_trains_on(name):
    path = REFERENCE / "models" / f"{name}.joblib"
    model = baselines.load(path, env=REFERENCE_RUNS[name][0].removeprefix("--env="))
    trained = run.main([f"--load_path={path}", "--num_env=1", "--seed=0", *REFERENCE_RUNS[name]])
    assert trained.description["policy"]["options"].get("activation", "tanh") == "tanh"
    change = np.abs(flat_weights(trained) - flat_weights(model))
    assert 0 < np.median(change[change > 0]) < 0.01


def test_the_file_beats_the_presets(capsys):
    """Those have a second network for the value, and they normalise."""
    graph = Graph()
    expected = graph.actor_critic("ppo2", OBS, 2, num_layers=3, num_hidden=128)
    model = run.main(["--alg=ppo2", "--env=CartPole-v1", f"--load_path={graph.save()}", "--num_timesteps=0"])
    assert_close(scores(model, OBS), expected)
    assert capsys.readouterr().out.count("so it runs with activation=tanh") == 1


def test_a_flag_gives_the_activation_and_the_file_the_streams(capsys):
    graph = Graph()
    expected, _ = graph.q_values(OBS, 2, hiddens=[5, 3], dueling=False, stream_norm=True, activation="relu")
    model = run.main(["--env=CartPole-v1", f"--load_path={graph.save()}", "--num_timesteps=0", "--activation=relu"])
    assert_close([model.value(OBS)], [expected.max(1)])
    assert "activation" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "name no env. Give --env"),
        (["--env="], "The env's id is empty"),
        (["--env=CartPole-v1", "--num_hidden=64"], "Set num_hidden=8"),
        (["--env=CartPole-v1", "--network=lstm"], "set network='mlp'"),
        (["--env=CartPole-v1", "--value_network=copy"], "Set value_network='shared'"),
        (["--env=CartPole-v1", "--normalize"], "this env normalises them. Leave out"),
        (["--env=CartPole-v1", "--alg=deepq"], "a model of ppo2, not deepq"),
    ],
)
def test_a_flag_that_contradicts_the_file(flags, message, capsys):
    cartpole_file()
    with pytest.raises(SystemExit):
        run.main(["--load_path=old", "--num_timesteps=0", *flags])
    assert message in capsys.readouterr().err


def test_evaluate(capsys):
    cartpole_file()
    with pytest.raises(SystemExit):
        main(["evaluate", "old"])
    assert "--env=ID" in capsys.readouterr().err
    main(["evaluate", "old", "--env=CartPole-v1", "--activation=relu", "--episodes=2", "--json"])
    printed = capsys.readouterr()
    assert json.loads(printed.out)["mean_return"] > 5 and "tanh" not in printed.err


@pytest.mark.parametrize(("alg", "flag"), [("acer", "--replay_ratio=0"), ("acktr", "--lr=0.01")])
def test_the_other_actor_critics_train_on(alg, flag):
    before = cartpole_file(alg, num_layers=1).variables[f"{alg}_model/pi/w"]
    model = run.main(
        ["--env=CartPole-v1", "--load_path=old", "--num_env=1", "--nsteps=4", "--num_timesteps=48", flag, "--seed=0"]
    )
    assert 0 < np.abs(model.get_state()["weights"]["policy_head.0"] - before).max() < 0.1


def test_her_trains_on():
    graph = Graph()
    for scope in ("main", "target"):
        graph.her(scope, OBS[:, :2], OBS[:, 2:], 2)
    flags = ["--num_env=1", "--num_timesteps=12", "--n_batches=1", "--batch_size=4", "--n_test_rollouts=0"]
    state = run.main(["--env=Point-v0", f"--load_path={graph.save()}", *flags]).get_state()
    assert 0 < np.abs(state["weights"]["actor.0"] - graph.variables["ddpg/main/pi/_0/kernel"]).max() < 0.01
    assert state["statistics"]["running"]["count"] == 40 + 12


def test_a_run_resumes_after_its_old_file_has_gone():
    cartpole_file("a2c", value_network="copy")
    arguments = {"load_path": "old", "options": RunOptions(log_path="run", resume=True)}
    first = a2c.learn("mlp", "CartPole-v1", total_timesteps=5, **arguments)
    os.remove("old")
    again = a2c.learn("mlp", "CartPole-v1", total_timesteps=5, **arguments)
    np.testing.assert_array_equal(flat_weights(again), flat_weights(first))
