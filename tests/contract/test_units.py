"""What an algorithm learns doesn't depend on the units of actions or pixels, and stored models keep theirs."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import RunOptions, UsageError, a2c, ppo2
from baselines._algorithms import find_algorithm
from baselines._entrance.spec import scaling_as
from baselines._envs.coding import ActionCoder
from baselines._storage.model_file import MODEL_FORMAT, read_model
from baselines.common.policies import build_policy
from tests.contract.subjects import learn, subject
from tests.envs import Noise
from tests.support import flat_weights

LARGEST = np.finfo(np.float32).max
VERSION_1 = {"env": {}}


class Dials(gymnasium.Env):
    """Pays for setting each dial to where the observation points, on a scale from -1 to 1."""

    observation_space, length = spaces.Box(-1, 1, (2,)), 8

    def __init__(self, low=(-1, -1), high=(1, 1)):
        self.action_space = spaces.Box(np.float64(low), np.float64(high), dtype=np.float64)

    def in_units(self, unit):
        return self.action_space.low + (unit + 1) / 2 * (self.action_space.high - self.action_space.low)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count, self.target = 0, self.np_random.uniform(-1, 1, 2).astype(np.float32)
        return self.target, {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.count += 1
        error = (action - self.in_units(self.target)) / (self.action_space.high - self.action_space.low)
        return self.target, -float(abs(error).sum()), False, self.count == self.length, {}


@pytest.mark.parametrize(
    ("low", "high", "actions"),
    [
        (15, 30, [15, 22.5, 26.25]),
        (-np.inf, np.inf, [-2, 0, 0.5]),
        (-LARGEST, LARGEST, [-2, 0, 0.5]),
        (15, np.inf, [15, 15, 15.5]),
        (-LARGEST, -15, [-17, -15, -15]),
        (3, 3, [3, 3, 3]),
    ],
)
def test_only_bounds_that_mean_something_scale_actions(low, high, actions):
    coder, samples = ActionCoder(spaces.Box(low, high, (1,))), np.float32([[-2], [0], [0.5]])
    assert coder.to_env(samples).ravel().tolist() == actions
    np.testing.assert_allclose(coder.to_samples(coder.unclipped(samples)), samples)


def test_the_largest_float_is_no_bound_for_a_squashed_policy_either():
    with pytest.raises(UsageError, match="sac needs finite action bounds"):
        learn("sac", "run", Noise(spaces.Discrete(2), spaces.Box(-LARGEST, LARGEST, (1,))))


def as_version_1(model, path):
    state = model.get_state()
    state["env"] = {
        key: state["env"][key] for key in state["env"].keys() - {"scales_by_bounds", "images", "dict_space"}
    }
    MODEL_FORMAT.write(path, state)


def test_step_gives_the_envs_units_and_an_older_model_keeps_its_own():
    env, obs = Dials((-10, -10), (30, 30)), np.zeros((2000, 2), np.float32)
    model = ppo2.learn(network="mlp", preset=False, env=env, total_timesteps=0, seed=0)
    actions, _, _, neglogps = model.step(obs)
    assert (actions.mean(), actions.std()) == pytest.approx((10, 20), rel=0.1)
    np.testing.assert_allclose(neglogps, np.log(2 * np.pi) + np.square((actions - 10) / 20).sum(1) / 2, atol=1e-4)
    baselines.export(model, "new.onnx")  # which holds itself against predict
    assert model.predict(obs[0])[0].tolist() == [10, 10]

    as_version_1(model, "old")
    started = ppo2.learn(network="mlp", preset=False, env=env, total_timesteps=0, load_path="old")
    started.save("saved_again")
    model.load("old")
    for old in (baselines.load("old"), started, model, baselines.load("saved_again")):
        assert old.predict(obs[0])[0].tolist() == [0, 0] and old.step(obs)[0].std() == pytest.approx(1, rel=0.1)
    baselines.export(model, "old.onnx")


def picture_in(space, lit):
    """`lit` has its channels last, and says which pixels are at the upper bound."""
    return np.where(lit if space.shape == lit.shape else lit.transpose(2, 0, 1), space.high, space.low)


BYTES = spaces.Box(0, 255, (6, 7, 2), np.uint8)
OTHER_PIXELS = [
    spaces.Box(0, 1, (6, 7, 2)),
    spaces.Box(-50, 30, (6, 7, 2), np.float64),
    spaces.Box(0, 1, (6, 7, 2), bool),
    spaces.Box(0, 10, (6, 7, 2), np.uint8),
    spaces.Box(0, 255, (2, 6, 7), np.uint8),
    spaces.Box(-1, 1, (2, 6, 7), np.int32),
]


@pytest.mark.parametrize(
    ("network", "options", "nest", "kinds"),
    [
        ("cnn_small", {"pad": "SAME"}, None, OTHER_PIXELS),
        ("conv_only", {"convs": [[2, 3, 1]]}, None, OTHER_PIXELS[-1:]),
        ("impala_cnn", {"depths": [2]}, None, OTHER_PIXELS[-1:]),
        ("cnn_grid", {"units": 8}, dict, OTHER_PIXELS[1::4]),
        ("mlp", {}, dict, OTHER_PIXELS[-1:]),
    ],
)
def test_a_network_sees_the_same_in_any_kind_of_image(network, options, nest, kinds):
    lit, values, weights = np.random.default_rng(0).random(BYTES.shape) < 0.5, [], None
    for image in (BYTES, *kinds):
        space = spaces.Dict(a=spaces.Discrete(2), b=image, c=spaces.Box(0, 1, (1,))) if nest else image
        policy = build_policy(Noise(space), network, **options)()
        weights = weights or policy.trainable_variables
        for own, first in zip(policy.trainable_variables, weights, strict=True):
            own.assign(first)
        picture = picture_in(image, lit)
        values.append(policy.value({"a": 1, "b": picture, "c": [0.5]} if nest else picture).item())
    assert values == pytest.approx(values[:1] * len(values), abs=1e-5) and abs(values[0]) > 1e-3


class Pictures(Noise):
    def __init__(self, image, actions):
        super().__init__(image, actions, length=8)

    def reset(self, *, seed=None, options=None):
        return self._picture(super().reset(seed=seed))

    def step(self, action):
        return self._picture(super().step(action))

    def _picture(self, result):
        return picture_in(self.observation_space, self.np_random.random(BYTES.shape) < 0.5), *result[1:]


# The replay keeps planes of images, and ppo1's policy standardises by itself. All scale pixels in their networks.
@pytest.mark.parametrize("alg", ["td3", "ppo1"])
def test_a_run_on_floats_with_their_channels_first_is_the_run_on_bytes(alg):
    small = {name: value for name, value in subject(alg).small.items() if name not in ("num_hidden", "num_layers")}
    weights = []
    for image in (BYTES, spaces.Box(0, 4, (2, 6, 7))):
        env, options = Pictures(image, subject(alg).action_space), RunOptions(log_path=f"run{len(weights)}")
        keywords = {"network": "conv_only", "convs": [[2, 3, 2]], "seed": 0, "options": options, **small}
        keywords["preset"] = False
        weights.append(flat_weights(find_algorithm(alg).learn(env=env, total_timesteps=128, **keywords)))
    np.testing.assert_allclose(*weights, atol=1e-4)


def test_an_older_model_still_takes_its_pixels_for_bytes_with_the_channels_last():
    image = spaces.Box(0, 1, (2, 6, 7))
    keywords = {"network": "conv_only", "convs": [[2, 3, 1]], "nsteps": 8, "preset": False}
    with scaling_as(VERSION_1):
        policy = build_policy(Noise(image), "conv_only", convs=[[2, 3, 1]])()
    policy.save("old")
    assert read_model("old")["weights"]["policy_network.0"].shape == (3, 3, 7, 2)
    obs = image.sample()
    layers = policy.policy_network.layers
    expected = policy.value_head(layers[-1](layers[-2](obs[None] / 255))).numpy().item()

    started = a2c.learn(
        env=Noise(image), total_timesteps=16, lr=0, load_path="old", options=RunOptions(log_path="run"), **keywords
    )
    resumed = a2c.learn(
        env=Noise(image), total_timesteps=32, lr=0, options=RunOptions(log_path="run", resume=True), **keywords
    )
    for model in (baselines.load("old"), started, resumed, baselines.load("run")):
        assert model.value(obs).item() == pytest.approx(expected, rel=1e-4)
    with pytest.raises(UsageError, match=r"scales images otherwise.*baselines.load"):
        a2c.learn(env=Noise(image), total_timesteps=0, **keywords).load("old")
