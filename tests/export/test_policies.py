"""Each kind of space, network and normalisation."""

import functools

import numpy as np
import pytest
from gymnasium import spaces

from baselines._tensor.activations import NAMES
from baselines.common.policies import build_policy
from baselines.common.vec_env import DummyVecEnv, VecNormalize
from baselines.kit import keras
from tests.contract.subjects import learn
from tests.envs import Masked, Noise
from tests.export.comparing import ROWS, assert_exports_as_it_predicts, description_of, observations
from tests.her.envs import Point

VECTOR, IMAGE = spaces.Box(-2, 2, (3,)), spaces.Box(0, 255, (8, 8, 2), np.uint8)
NARROW = spaces.Box(np.array([[-0.1], [0.0]]), np.array([[0.3], [np.inf]]), dtype=np.float64)
CHOICES = spaces.MultiDiscrete([2, 4, 3], np.int16, start=[5, -2, 0])
NESTED = spaces.Dict(
    {
        "arm/joint": spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiBinary((2, 2))]),
        "Arm Joint 0": CHOICES,
        "camera": IMAGE,
        "height": spaces.Box(0, 9, (), np.float64),
    }
)


def every_activation(x):
    return keras.ops.concatenate([keras.layers.Dense(2, name)(x) for name in NAMES], axis=1)


def with_training_layers(x):
    return keras.layers.Dropout(0.5)(keras.layers.BatchNormalization()(x))


@pytest.mark.parametrize(
    ("seen", "done", "network", "options"),
    [
        pytest.param(IMAGE, spaces.Discrete(5, start=-2), "cnn", {"pad": "SAME"}, id="cnn"),
        pytest.param(IMAGE, NARROW, "impala_cnn_lstm", {"depths": [2], "nlstm": 4}, id="cnn and lstm"),
        pytest.param(CHOICES, CHOICES, "lnlstm", {"nlstm": 4, "value_network": "copy"}, id="lstm"),
        pytest.param(spaces.Discrete(9, start=4), spaces.MultiBinary((2, 3)), keras.layers.GRUCell(4), {}, id="gru"),
        pytest.param(VECTOR, spaces.Box(-9, 9, ()), every_activation, {}, id="activations"),
        pytest.param(VECTOR, VECTOR, with_training_layers, {}, id="dropout"),
    ],
)
def test_spaces_and_networks(seen, done, network, options, server):
    policy = build_policy(Noise(seen, done), network, **options)()
    assert_exports_as_it_predicts(server, policy, functools.partial(observations, seen))


@pytest.mark.parametrize("format", ["onnx", "savedmodel"])
def test_each_part_of_a_normalised_dict_is_an_input(format, server):
    env = VecNormalize(DummyVecEnv([lambda: Noise(NESTED, NARROW)]))
    env.ob_rms["height"].update(np.array([1.0, 1.2]))
    policy = build_policy(env, "cnn_lstm", pad="SAME", nlstm=4, normalize_observations=True)()
    names = assert_exports_as_it_predicts(server, policy, functools.partial(observations, NESTED), format)
    parts = ["arm_joint_0", "arm_joint_0_2", "arm_joint_1", "camera", "height"]
    assert names == [*(f"observation_{part}" for part in parts), "state"]
    paths = [port.get("path") for port in description_of("exported")["inputs"]]
    assert paths[:3] == [["Arm Joint 0"], ["arm/joint", 0], ["arm/joint", 1]]


@pytest.mark.parametrize("format", ["onnx", "savedmodel"])
def test_each_part_of_an_action_is_an_output(format, server):
    arm = spaces.Tuple([NARROW, spaces.Discrete(3, start=-1), spaces.Box(-9, 9, ())])
    env = Noise(VECTOR, spaces.Dict(arm=arm, dials=CHOICES, mask=spaces.MultiBinary(2)))
    policy = build_policy(env, "lstm", nlstm=4)()
    assert_exports_as_it_predicts(server, policy, functools.partial(observations, VECTOR), format)
    names = [port["name"] for port in description_of("exported")["outputs"]]
    assert names == ["action_arm_0", "action_arm_1", "action_arm_2", "action_dials", "action_mask_2", "next_state"]


@pytest.mark.parametrize("alg", ["ppo1", "ddpg"])
def test_vec_normalize_keeps_a_small_deviation_from_a_large_mean(alg, server):
    """Both algorithms standardise once more by themselves, and stretch their actions."""
    seen = spaces.Box(1e6, 1e6 + 0.01, (3,), np.float64)
    env = VecNormalize(DummyVecEnv([lambda: Noise(seen, spaces.Box(2, 7, (2,)))]), clipob=1.0)
    model = learn(alg, "run", env, steps=0, keywords={"gaussian_fixed_var": False} if alg == "ppo1" else {})
    statistics = model.spec.normalizer.ob_rms
    statistics.mean, statistics.var = np.full(3, 1e6 + 0.005), np.full(3, 0.003**2)
    assert_exports_as_it_predicts(server, model, functools.partial(observations, seen))
    assert description_of("exported")["observation_space"] == {"type": "Box", "low": 1e6, "high": 1e6 + 0.01}


@pytest.mark.parametrize(
    ("alg", "space", "format"),
    [("ppo2", CHOICES, "onnx"), ("deepq", None, "onnx"), ("deepq", None, "savedmodel")],
)
def test_the_mask_is_an_input(alg, space, format, server):
    env = Masked(space)
    model = learn(alg, "run", env, steps=0, keywords={"mask_actions": True})
    masks = np.array([np.hstack(env.reset(seed=seed)[1]["action_mask"]) for seed in range(ROWS)], bool)
    names = assert_exports_as_it_predicts(server, model, lambda *a: 9 * observations(VECTOR, *a)[:, :1], format, masks)
    assert names == ["observation", "action_mask"]


def test_her_takes_its_goals_and_standardises_them(server):
    keywords = {"relative_goals": True, "clip_obs": 1.5, "norm_clip": 2.0, "max_u": 0.5}
    model = learn("her", "run", "tests.her.envs:Point-v0", steps=0, keywords=keywords)
    model.inputs.observe(*np.random.default_rng(0).normal(0.3, 0.4, (3, 50, 2)))
    names = assert_exports_as_it_predicts(server, model, functools.partial(observations, Point.observation_space))
    assert sorted(names) == ["observation_achieved_goal", "observation_desired_goal", "observation_observation"]


def test_her_leaves_pixels_unstandardised(server):
    seen = spaces.Dict(observation=spaces.Dict(camera=IMAGE, arm=VECTOR), achieved_goal=VECTOR, desired_goal=VECTOR)
    env = Noise(seen, VECTOR)
    env.max_episode_steps, env.compute_reward = 10, Point().compute_reward
    assert_exports_as_it_predicts(server, learn("her", "run", env, steps=0), functools.partial(observations, seen))
