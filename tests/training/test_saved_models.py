import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import RunOptions, UsageError, ppo2
from baselines._storage.model_file import MODEL_FORMAT
from baselines.common import models
from baselines.common.cmd_util import make_vec_env
from baselines.common.vec_env import DummyVecEnv, VecEnvObservationWrapper, VecNormalize
from baselines.kit import keras, tf
from tests import toy
from tests.envs import Counter, Noise
from tests.support import TINY, flat_weights

ACTIONS = spaces.Box(-2, 2, (2,))
RAW = np.linspace(99, 104, 20, dtype=np.float32)[:, None]


def counter():
    return Counter(offset=100, action_space=ACTIONS)


def untrained(env, network="mlp", **arguments):
    return ppo2.learn(network=network, env=env, total_timesteps=0, preset=False, **arguments)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("normalised")
    env = VecNormalize(DummyVecEnv([counter] * 2), clipob=3.0)
    model = ppo2.learn(env=env, total_timesteps=256, lr=0.01, seed=0, options=RunOptions(log_path=folder), **TINY)
    model.save(folder / "exactly this name")
    return model, env, folder / "exactly this name"


def test_predict_normalises_as_training_did_and_moves_nothing(trained):
    model, env, path = trained
    loaded = baselines.load(path)
    before = loaded.spec.normalizer._get_statistics()
    assert before["observations"][0]["count"] == pytest.approx(258.0001) and before["clipob"] == 3
    standard = ((RAW - before["observations"][0]["mean"]) / np.sqrt(before["observations"][0]["var"])).clip(-3, 3)
    expected = 2 * model.policy(tf.constant(standard, tf.float32))[0].mode().numpy().clip(-1, 1)

    baselines.evaluate(loaded, counter(), episodes=34)
    env.step(np.zeros((2, 2), np.float32))  # the training env goes on, but the returned model keeps its statistics

    for copy in (model, loaded):
        np.testing.assert_allclose(copy.predict(RAW)[0], expected, atol=1e-5)
        np.testing.assert_equal(copy.spec.normalizer._get_statistics(), before)


@pytest.mark.filterwarnings("ignore:VecNormalize takes")
def test_loaded_statistics_survive_the_first_reset(trained):
    _, _, path = trained
    for load_later in (False, True):
        env = VecNormalize(DummyVecEnv([counter]))
        model = untrained(env, num_hidden=8, load_path=None if load_later else path)
        if load_later:
            model.load(path)
        assert env.reset()[0, 0] == pytest.approx(-1.2, abs=0.1)
        assert env.ob_rms.count == pytest.approx(259.0001)


def test_an_env_keeps_its_gamma_and_hears_of_other_settings_that_a_model_changes(trained):
    env = VecNormalize(DummyVecEnv([counter]), gamma=0.5)
    with pytest.warns(UserWarning, match="VecNormalize takes the loaded model's clipob=3.0"):
        untrained(env, num_hidden=8, load_path=trained[2])
    assert (env.gamma, env.clipob) == (0.5, 3)


def test_training_on_from_a_normalised_model_normalises_a_plain_env(trained):
    model, _, path = trained
    continued = ppo2.learn(env=counter(), total_timesteps=32, lr=0, load_path=path, **TINY)
    assert continued.spec.normalizer.ob_rms.count == pytest.approx(258.0001 + 33)
    assert continued.agent.optimizer.get_state()["steps"] == model.agent.optimizer.get_state()["steps"] + 4
    assert np.array_equal(flat_weights(continued), flat_weights(model))


def test_deterministic_prediction_gives_one_action_and_sampling_many(trained):
    model = trained[0]

    def distinct(**keywords):
        actions = [model.predict(RAW[0], **keywords)[0] for _ in range(100)]
        assert all(ACTIONS.contains(action) for action in actions)
        return len(np.unique(actions, axis=0))

    assert distinct() == 1
    assert distinct(deterministic=False) > 90


@pytest.mark.parametrize(
    ("env", "arguments", "message"),
    [
        ("CartPole-v1", {"num_hidden": 8}, r"its observations are Box\[1\], and the env's are Box\[4\]"),
        (Counter(), {"num_hidden": 8}, r"its actions are Box\[2\], and the env's are Discrete\(2\)"),
        (counter(), {"num_hidden": 64}, "another network than this one. Set num_hidden=8"),
        (counter(), {"num_hidden": 8, "activation": "relu"}, "Set activation='tanh'"),
        (counter(), {"num_hidden": 8, "value_network": "copy"}, "Set value_network='shared'"),
        (counter(), {"network": keras.layers.Dense(3)}, r"policy_network.0 is \(1, 8\) there and \(1, 3\) here"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(trained, env, arguments, message):
    with pytest.raises(UsageError, match=message):
        untrained(env, load_path=trained[2], **arguments)


def test_a_model_of_raw_observations_refuses_a_normalised_env():
    untrained(counter()).save("raw")
    with pytest.raises(UsageError, match="trained on raw observations"):
        untrained(VecNormalize(DummyVecEnv([counter])), load_path="raw")


def test_predict_refuses_where_it_cannot_redo_the_normalisation():
    class Doubled(VecEnvObservationWrapper):
        def process(self, obs):
            return 2 * obs

    with pytest.raises(UsageError, match="put VecNormalize outermost"):
        untrained(Doubled(VecNormalize(DummyVecEnv([counter])))).predict(RAW)


def test_an_unregistered_network_is_asked_for_and_then_loads():
    def network(x):
        return keras.ops.sin(keras.layers.Dense(5)(x))

    model = untrained(counter(), network, value_network="copy")
    model.save("custom")
    with pytest.raises(UsageError, match=r"custom network. In Python, pass it: baselines.load\(path, network="):
        baselines.load("custom")
    assert np.array_equal(baselines.load("custom", network=network).value(RAW), model.value(RAW))


def test_stock_and_registered_networks_load_by_name_with_their_options(monkeypatch):
    monkeypatch.setattr(models, "_factories", dict(models._factories))

    @models.register("wide")
    def wide(units=3, squash=None):
        return lambda x: keras.layers.Dense(units, squash)(x)

    for arguments in (
        {"network": models.mlp(1, 5, tf.nn.relu), "value_network": models.mlp(num_hidden=3)},
        {"network": "wide", "units": 7, "squash": tf.nn.softplus},
    ):
        model = untrained(counter(), **arguments)
        model.save("named")
        loaded = baselines.load("named")
        assert np.array_equal(loaded.value(RAW), model.value(RAW))
        assert np.array_equal(loaded.predict(RAW)[0], model.predict(RAW)[0])


def test_nested_observations_are_normalised_saved_and_predicted():
    space = spaces.Dict(z=spaces.Box(50, 60, (2,)), a=spaces.Tuple([spaces.Discrete(3), spaces.Box(0, 1, (2, 2))]))
    env = VecNormalize(DummyVecEnv([lambda: Noise(space, spaces.MultiDiscrete([[2, 3]], start=[[1, -1]]))] * 2))
    model = toy.learn(env=env, total_timesteps=64)
    model.save("nested")
    loaded = baselines.load("nested")
    assert loaded.spec.normalizer.ob_rms["z"].mean == pytest.approx([55, 55], abs=2)
    for obs in (space.sample() for _ in range(5)):
        assert env.action_space.contains(loaded.predict(obs)[0])
        assert np.array_equal(loaded.predict(obs)[0], model.predict(obs)[0])


@pytest.mark.parametrize(
    "make",
    [
        lambda: make_vec_env("Pendulum-v1", None, 1, 0, env_kwargs={"g": 2.0, "max_episode_steps": 7}),
        lambda: gymnasium.make("Pendulum-v1", g=2.0, max_episode_steps=7),
    ],
)
def test_a_model_makes_its_env_again(make):
    untrained(make()).save("model")
    model = baselines.load("model")
    assert model.make_env().unwrapped.g == 2.0
    for env in (None, "Pendulum-v1"):
        assert baselines.evaluate(model, env, episodes=2).lengths.tolist() == [7, 7]


def test_a_model_does_not_pretend_to_know_a_wrapped_env():
    wrapped = gymnasium.wrappers.TransformReward(gymnasium.make("CartPole-v1"), abs)
    with pytest.raises(UsageError, match="can't make again"):
        untrained(wrapped).make_env()


def test_a_module_that_a_file_names_is_never_imported(monkeypatch):
    Path("planted.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(Path.cwd())
    state = untrained("CartPole-v1").get_state()
    state["env"]["recipe"]["env_id"] = "planted:Thing-v0"
    MODEL_FORMAT.write("model", state)
    with pytest.raises(UsageError, match="give --env=planted:Thing-v0"):
        baselines.load("model").make_env()
    assert "planted" not in sys.modules


def test_evaluation_gives_each_env_its_share_and_ends_endless_episodes():
    model = untrained(Counter())
    result = baselines.evaluate(model, DummyVecEnv([lambda: Counter(1), lambda: Counter(9)]), episodes=5)
    assert sorted(result.returns) == sorted(result.lengths) == [1, 1, 1, 9, 9]
    with pytest.warns(UserWarning, match="ended after 6 steps"):
        assert baselines.evaluate(model, Counter(99), episodes=2, max_episode_steps=6).returns.tolist() == [6, 6]


def test_a_seed_repeats_an_evaluation():
    model = untrained("CartPole-v1")
    first, again, other = (baselines.evaluate(model, seed=seed, deterministic=False).returns for seed in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()
