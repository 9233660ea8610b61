"""The spaces that people's own envs have: models take their observations as they are, and refuse what misleads."""

import enum
import json
from pathlib import Path

import gymnasium
import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces

import baselines
from baselines import UsageError, run
from baselines._algorithms import find_algorithm
from baselines._entrance.spec import EnvSpec
from baselines._training.keywords import learn_preset
from baselines.common.cmd_util import make_vec_env
from baselines.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize
from baselines.ppo2 import defaults as ppo2_presets
from tests.a2c.updates import skip_updates
from tests.contract.subjects import learn
from tests.contract.test_units import as_version_1
from tests.envs import Noise
from tests.support import flat_weights


class Key(enum.Enum):
    SPEED = 1


class Masked(gymnasium.Env):
    """Allows one action at a time, and tells which in one of three ways."""

    action_space = spaces.Discrete(3)

    def __init__(self, way="info"):
        self.way = way
        self.observation_space = spaces.Dict(action_mask=spaces.Box(0, 1, (3,), np.int8), a=spaces.Discrete(2))
        if way != "observation":
            self.observation_space = spaces.Box(0, 1, (1,))
        if way == "method":
            self.action_masks = lambda: self.mask

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return self._show()

    def step(self, action):
        assert self.mask[action]
        self.count += 1
        obs, info = self._show()
        is_cut_short = self.way == "observation"  # a method can't be asked about a state that a reset has replaced
        return obs, 1.0, self.count == 5 and not is_cut_short, self.count == 5 and is_cut_short, info

    def _show(self):
        self.mask = np.eye(3, dtype=np.int8)[self.np_random.integers(3)]
        obs = {"action_mask": self.mask, "a": 0} if self.way == "observation" else np.zeros(1, np.float32)
        return obs, {"action_mask": self.mask} if self.way == "info" else {}


STORE = spaces.Dict(stock=spaces.Box(1000, 5000, (2,), np.float64), day=spaces.Discrete(7, start=1))
ENVS = {
    "Store-v0": lambda: Noise(STORE, spaces.Box(0, 8000, (1,))),
    "Camera-v0": lambda: Noise(spaces.Dict(a=spaces.Discrete(2), view=spaces.Box(0, 9, (6, 6, 1)))),
    "Board-v0": lambda: Noise(spaces.Box(0, 9, (2, 9, 9), np.uint8)),
    "Masked-v0": Masked,
    "Mine-v0": lambda: Noise(STORE),
}
SHORT = ["--alg=ppo2", "--nsteps=16", "--nminibatches=1", "--noptepochs=1", "--num_timesteps=16", "--log_path=run"]


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    for name, make in ENVS.items():
        monkeypatch.setitem(gymnasium.registry, name, gymnasium.envs.registration.EnvSpec(name, make))


@pytest.mark.parametrize("alg", ["a2c", "deepq"])
def test_text_is_left_out_and_a_loaded_model_fits_its_env(alg, capsys):
    parts = [(Key.SPEED, spaces.Box(0, 1, (1,))), ((0, 1), spaces.Discrete(2)), ("none", spaces.Box(0, 1, (0,)))]
    actions = spaces.Discrete(2, dtype=np.int32)
    env = Noise(spaces.Dict([*parts, ("words", spaces.Text(3))]), actions)  # it checks each action
    model = learn(alg, "run", env, steps=128)
    assert capsys.readouterr().out.count("no network can read: words (Text).") == 1
    loaded, obs = baselines.load("run"), env.reset(seed=0)[0]
    assert np.array_equal(loaded.predict(obs)[0], model.predict(obs)[0])
    assert baselines.evaluate(loaded, env, 1).lengths.tolist() == [10]


@pytest.mark.parametrize(
    "space",
    [
        spaces.Box(0, 1, (0,)),
        spaces.Tuple([spaces.Text(2), spaces.Box(0, 1, (0,)), spaces.Dict([(Key.SPEED, spaces.Box(5, 9, (2,)))])]),
    ],
)
def test_such_spaces_are_normalized_exported_and_recorded(space):
    env = VecNormalize(DummyVecEnv([lambda: Noise(space, spaces.Box(-1, 1, (1,)))]))
    model = learn("a2c", "run", env, steps=64, eval_env=Noise(space, env.action_space), eval_episodes=1)
    loaded, obs = baselines.load("run"), space.sample()
    assert loaded.predict(obs)[0] == model.predict(obs)[0]
    baselines.export(loaded, "policy.onnx")
    baselines.record(loaded, "shown.npz", Noise(space, env.action_space), 1)
    learn("bc", "clone", Noise(space, env.action_space), steps=32, keywords={"expert_path": "shown.npz"})


def test_a_model_that_saw_a_flattened_dict_takes_the_envs_own_observations(monkeypatch):
    skip_updates(monkeypatch)
    trained = run.main([*SHORT, "--env=Store-v0"])
    as_version_1(trained, "old")
    obs = STORE.sample()
    expected = trained.predict(spaces.flatten(STORE, obs))[0]
    for model in (trained, baselines.load("run")):
        assert model.predict(obs)[0].tolist() == expected.tolist()
    old = baselines.load("old")
    assert old.predict(obs)[0].tolist() == old.predict(spaces.flatten(STORE, obs))[0].tolist()
    for model in (trained, old):
        own, flat = (baselines.evaluate(model, env, 1, seed=0) for env in (gymnasium.make("Store-v0"), None))
        assert own.returns == flat.returns

    baselines.export(baselines.load("run"), "policy.onnx")
    feed = {f"observation_{key}": np.array([part]) for key, part in obs.items()}
    np.testing.assert_allclose(onnxruntime.InferenceSession("policy.onnx").run(None, feed)[0][0], expected, rtol=1e-5)
    baselines.export(old, "old.onnx")
    assert [port.name for port in onnxruntime.InferenceSession("old.onnx").get_inputs()] == ["observation"]


@pytest.mark.parametrize("env", ["minigrid:MiniGrid-Empty-5x5-v0", "MinAtar/Breakout-v1", "Camera-v0"])
def test_grids_get_a_network_that_fits(env, capsys, monkeypatch):
    pytest.importorskip("minigrid"), pytest.importorskip("minatar")
    if env != "Camera-v0":  # the others have the same network
        skip_updates(monkeypatch)
    model = run.main([*SHORT, f"--env={env}"])
    assert capsys.readouterr().out.count("no network can read: mission") == ("minigrid" in env)
    assert json.loads(Path("run/metadata.json").read_text())["network"]["policy"]["name"] == "cnn_grid"
    loaded, obs = baselines.load("run"), model.make_env().reset(seed=0)[0]
    assert loaded.predict(obs)[0] == model.predict(obs)[0]
    if env != "MinAtar/Breakout-v1":
        baselines.export(loaded, "policy.onnx")


@pytest.mark.parametrize(
    "env",
    [
        "highway_env:highway-fast-v0",  # a table of vehicles
        "highway_env:lane-keeping-v0",  # a Dict of columns
        "popgym:popgym-BattleshipEasy-v0",  # MultiDiscrete actions
        "popgym:popgym-AutoencodeEasy-v0",  # a Tuple
    ],
)
def test_third_party_envs_give_rollouts_and_their_models_play(env, monkeypatch):
    given = skip_updates(monkeypatch)
    pytest.importorskip(env.partition(":")[0])
    model = run.main([*SHORT, f"--env={env}"])
    assert len(given) == 1 and np.isfinite(given[0][0].returns).all()
    played = model.make_env()
    obs = played.reset(seed=0)[0]
    action = baselines.load("run").predict(obs)[0]
    assert played.action_space.contains(action) and np.array_equal(action, model.predict(obs)[0])


@pytest.mark.parametrize(
    ("observations", "actions", "variant"),
    [
        (spaces.Box(0, 1, (32,)), spaces.Box(0, 1, (4,)), "other"),
        (spaces.Box(0, 1, (33,)), spaces.Discrete(9), "other_large"),
        (spaces.Box(0, 1, (2,)), spaces.Box(0, 1, (5,)), "other_large"),
        (spaces.Discrete(99), spaces.Discrete(2), "other_states"),
        (spaces.Box(0, 1, (6, 6, 1)), spaces.Discrete(2), "other_images"),
    ],
)
def test_the_spaces_choose_the_preset_for_an_env_of_no_family(observations, actions, variant):
    interface = EnvSpec.of(Noise(observations, actions))
    assert str(learn_preset(find_algorithm("ppo2"), "my_module", interface)) == str(getattr(ppo2_presets, variant)())
    assert str(learn_preset(find_algorithm("ppo2"), "mujoco", interface)) == str(ppo2_presets.mujoco())


@pytest.mark.parametrize(("last_axis", "shape"), [(False, (6, 9, 9)), (True, (2, 9, 27))])
def test_frames_are_stacked_on_their_channels_and_a_model_stacks_them_alike(last_axis, shape):
    plain, env = (make_vec_env("Board-v0", None, 1, 0) for _ in range(2))
    env = VecFrameStack(env, 3, last_axis=last_axis)
    frames = [plain.reset(seed=0)[0].copy(), plain.step([0])[0][0].copy()]
    expected = np.concatenate([0 * frames[0], *frames], axis=-1 if last_axis else 0)
    env.reset(seed=0)
    assert expected.shape == shape and np.array_equal(env.step([0])[0][0], expected)
    learn("a2c", "run", env, steps=0).save("model")
    again = baselines.load("model").make_env()
    again.reset(seed=0)
    assert np.array_equal(again.step(0)[0], expected)


def test_a_retired_version_of_ones_own_env_is_not_replaced(monkeypatch):
    learn("a2c", "run", "Mine-v0", steps=0).save("model")
    monkeypatch.delitem(gymnasium.registry, "Mine-v0")
    monkeypatch.setitem(gymnasium.registry, "Mine-v2", gymnasium.envs.registration.EnvSpec("Mine-v2", ENVS["Mine-v0"]))
    with pytest.raises(UsageError, match="Mine-v0 is not registered, and Mine-v2 may be another task"):
        baselines.evaluate(baselines.load("model"))
    assert len(baselines.evaluate(baselines.load("model"), "Mine-v2", 1).returns) == 1


@pytest.mark.parametrize("alg", ["a2c", "td3"])
def test_other_action_bounds_and_nan_are_refused(alg):
    vectors = spaces.Box(-1, 1, (2,))
    model = learn(alg, "run", Noise(vectors, spaces.Box(-600, 600, (1,))), steps=0)
    with pytest.raises(UsageError, match=r"its actions are Box\(-600.*the env's are Box\(-1.0"):
        baselines.evaluate(model, Noise(vectors, spaces.Box(-1, 1, (1,))))
    for value in (np.nan, np.inf):
        with pytest.raises(UsageError, match=f"The observation holds {value}"):
            model.predict([[0, 0], [0, value]])


@pytest.mark.parametrize("alg", ["a2c", "deepq"])
def test_masks_from_a_method_give_the_run_that_those_in_the_info_give(alg):
    envs = [Masked("info"), Masked("method")]
    models = [learn(alg, env.way, env, steps=128, keywords={"mask_actions": True}) for env in envs]
    assert np.array_equal(*map(flat_weights, models))
    assert baselines.evaluate(models[1], Masked("method"), 2).returns.tolist() == [5, 5]


def test_masks_are_read_from_the_observation_even_if_that_is_flattened_and_normalized():
    flags = ["--env=Masked-v0", '--env_kwargs={"way": "observation"}', "--mask_actions", "--eval_episodes=1"]
    env = Masked("observation")
    for model in (run.main([*SHORT, *flags]), learn("deepq", "other", env, steps=128, keywords={"mask_actions": True})):
        for seed in range(5):
            obs = env.reset(seed=seed)[0]
            assert obs["action_mask"][model.predict(obs)[0]]
        baselines.record(model, "shown.npz", env, 2, random_actions=0.5)
