"""The previous reward, on a task in which nothing else tells what to do."""

import runpy

import gymnasium
import numpy as np
import pytest

import baselines
from baselines import UsageError, r2d2
from baselines.__main__ import main
from baselines.common.vec_env import DummyVecEnv, VecNormalize
from baselines.kit import tf
from baselines.kit.team import fixed_members
from baselines.r2d2 import defaults
from tests.deepq.runs import spy_on_tracked
from tests.r2d2.envs import HiddenArm
from tests.r2d2.subject import SUBJECT
from tests.shortcuts import unoptimized_graphs
from tests.support import ROOT, flat_weights, stop_at

PRIZE, OBS = 1e-3, np.zeros(1)
TASK = {"env": HiddenArm.ID, "env_kwargs": {"prize": PRIZE}, "seed": 0}


def train(folder, is_on):
    keywords = defaults.classic_control() | {"nlstm": 8, "lr": 0.01, "gamma": 0.5, "n_step": 1, "reward_scale": 50}
    return r2d2.learn(total_timesteps=5000, previous_reward=is_on, log_path=folder, **TASK, **keywords)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BASELINES_XLA", "0")
        train(folder := tmp_path_factory.mktemp("arms"), True)
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return baselines.load(folder)


def prizes(returns):
    return set(np.round(np.array(returns, float) / PRIZE).tolist())


def test_it_finds_the_arm_after_one_pull_and_cannot_without_the_reward(model):
    assert prizes(baselines.evaluate(model, episodes=20, seed=1).returns) == {9, 10}
    assert baselines.evaluate(train("run", False), episodes=200, seed=1).returns.mean() < 6 * PRIZE


def test_an_env_without_the_reward_scale_of_training_and_a_recording_play_as_well(model):
    assert prizes(baselines.evaluate(model, HiddenArm(PRIZE), 20, seed=1).returns) == {9, 10}
    assert prizes(baselines.record(model, "shown.npz", HiddenArm(PRIZE), 20, seed=1).returns) == {9, 10}


def test_the_play_command_and_an_export_give_it_the_rewards(folder, model, capsys, monkeypatch):
    monkeypatch.setattr("baselines._cli.play.has_window_system", lambda: False)
    main(["play", str(folder), "--episodes=12", "--seed=0"])
    lines = capsys.readouterr().out.splitlines()
    assert prizes([line.partition("=")[2] for line in lines if line.startswith("episode_rew")]) == {9, 10}
    baselines.export(model, "arms.onnx")  # which holds itself against predict
    play = runpy.run_path(str(ROOT / "examples/serve_onnx.py"))["play"]
    assert prizes([play("arms.onnx", HiddenArm.ID, seed) for seed in range(6)]) == {9, 10}


def test_predict_inspect_and_step_read_the_reward_except_at_a_start(model):
    assert float(model.online.reward_factor) == pytest.approx(1 / (50 * PRIZE), rel=1e-4)
    obs, paid = np.zeros((3, 1)), np.array([1, 0, 1]) * 50 * PRIZE
    first, state = model.predict(obs)
    assert np.array_equal(model.predict(obs, reward=paid)[1], state)
    actions, following = model.predict(obs, state=state, done=[0, 0, 1], reward=paid)
    assert actions[:2].tolist() == [first[0], 1 - first[0]] and np.array_equal(following[2], state[2])
    assert model.inspect(obs, state=state, reward=paid).q_values.argmax(1)[:2].tolist() == actions[:2].tolist()
    assert np.array_equal(model.step(obs, S=state, M=[0, 0, 1], reward=paid)[2][:, :16], following[:, :16])


@pytest.mark.parametrize(("reward", "message"), [(None, "pass reward="), ([1, 2], "one for each"), (np.nan, "nan")])
def test_a_missing_or_bad_reward_is_refused(model, reward, message):
    with pytest.raises(UsageError, match=message):
        model.predict(OBS, state=model.predict(OBS)[1], reward=reward)


def test_what_hides_the_rewards_is_refused(model):
    def hidden():
        return gymnasium.wrappers.NormalizeReward(HiddenArm())

    with pytest.raises(UsageError, match="normaliser hides them"):
        r2d2.learn(env=hidden(), total_timesteps=99, previous_reward=True, **SUBJECT.small)
    with pytest.raises(UsageError, match="normaliser hides them"):
        baselines.evaluate(model, hidden())
    with pytest.raises(UsageError, match="told no rewards"):
        fixed_members(None, ["player"], model)


@unoptimized_graphs()
def test_replayed_sequences_pass_through_the_states_of_acting_with_a_lag(monkeypatch):
    """The weights are fixed. The normaliser's moving scale of rewards must reach neither side."""
    tracked, env = spy_on_tracked(monkeypatch), VecNormalize(DummyVecEnv([lambda: HiddenArm(7)] * 2), ob=False)
    keywords = SUBJECT.small | {"lr": 0, "burn_in": 3, "sequence_period": 3, "learning_starts": 0, "lag": 1}
    keywords |= {"previous_reward": True, "preset": False, "seed": 0, "exploration_final_eps": 1, "actor_steps": 4}
    online = r2d2.learn(env=env, total_timesteps=192, **keywords).online
    replay = tracked["replay"]
    slots = np.unique(replay.draw(np.full((1, 400), 0.5), beta=1)[0])
    slots = slots[(slots // 2 % 3 == 0) & (slots > 96)]  # by then the actor has the factor
    batch = replay.sequences(slots[None], 0.9)
    fed = [part[0, :3] for part in (batch.obs, batch.previous_actions, batch.starts)]
    reached = online.unroll(*fed, batch.memories[0], tf.constant(batch.previous_rewards[0, :3]))[1].numpy()
    stored = replay.get_state()["memories"]["columns"]["memory"][slots // 6 * 2 + slots % 2]
    assert set(batch.previous_rewards.ravel()) == {0, 7} and batch.starts[0, 1:3].any()
    np.testing.assert_allclose(reached * ~batch.starts[0, 3, :, None], stored, atol=1e-6)


@unoptimized_graphs()
def test_it_resumes_exactly():
    keywords = TASK | SUBJECT.small | {"previous_reward": True, "total_timesteps": 192, "num_env": 2, "lr": 0.01}
    whole = r2d2.learn(log_path="whole", **keywords)
    r2d2.learn(log_path="broken", callbacks=[stop_at(112)], **keywords)
    assert np.array_equal(flat_weights(r2d2.learn(log_path="broken", resume=True, **keywords)), flat_weights(whole))
