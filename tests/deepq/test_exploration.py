"""Noisy layers, and rates that differ by env."""

import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import UsageError
from baselines.common.vec_env import DummyVecEnv
from baselines.kit import Mirror, QNetwork, keras
from tests.deepq.runs import learn
from tests.envs import Counter, Endless
from tests.support import stop_at

GREEDY = {"exploration_fraction": 0, "exploration_final_eps": 0}


def noisy_network(width, hiddens, actions, dueling=False):
    torso = keras.Sequential([keras.Input((width,)), keras.layers.Identity()])
    return QNetwork(torso, actions, hiddens, dueling, noisy_sigma=0.5)


def test_a_noisy_layer_starts_as_in_the_paper():
    (layer,) = noisy_network(100, [], 200).action_value.layers
    for mean in (layer.mean.kernel.numpy(), layer.mean.bias.numpy()):
        assert -0.1 <= mean.min() < -0.09 and 0.09 < mean.max() <= 0.1
    assert {*layer.kernel_sigma.numpy().flat, *layer.bias_sigma.numpy()} == {np.float32(0.05)}


def test_noise_is_the_signed_root_of_a_gaussian():
    noise = noisy_network(1, [], 3).draw_noise(np.random.default_rng(0), 5)
    np.testing.assert_allclose(
        noise * np.abs(noise), np.random.default_rng(0).standard_normal((5, 4), np.float32), 1e-6
    )


def test_a_noisy_pass_equals_one_with_disturbed_weights():
    network, rng = noisy_network(3, [4], 2, dueling=True), np.random.default_rng(0)
    streams = network.action_value, network.state_value
    for stream in streams:
        stream.set_weights([rng.standard_normal(weight.shape) for weight in stream.weights])
    x, noise = rng.standard_normal((1, 3), np.float32), rng.standard_normal((1, 13 + 12), np.float32)

    def disturbed(layer, x, of_inputs, of_outputs):
        kernel = layer.mean.kernel.numpy() + layer.kernel_sigma.numpy() * np.outer(of_inputs, of_outputs)
        return x @ kernel + layer.mean.bias.numpy() + layer.bias_sigma.numpy() * of_outputs

    def through(stream, columns):
        parts = np.split(columns, [3, 7, 11])
        return disturbed(stream.layers[2], np.maximum(disturbed(stream.layers[0], x, *parts[:2]), 0), *parts[2:])

    advantages, value = map(through, streams, np.split(noise[0], [13]))
    for form in (network, network.in_numpy(Mirror([network]))):
        np.testing.assert_allclose(form(x, noise), value + advantages - advantages.mean(), rtol=1e-5)
        np.testing.assert_allclose(form(x), streams[1](x) + streams[0](x) - np.mean(streams[0](x)), rtol=1e-5)


def test_noisy_layers_explore_are_learned_and_resume_exactly():
    env, ones = Endless(action_space=spaces.Discrete(3)), np.ones((200, 1), np.float32)
    settings = {"noisy_sigma": 2, "dueling": True, "train_freq": 8, "gamma": 0.9, **GREEDY}
    model = learn(env, 96, {"log_path": "unbroken"}, **settings)
    assert set(env.actions[:20]) == {0, 1, 2}
    assert all(
        np.ptp(stream.layers[0].kernel_sigma.numpy()) > 0
        for stream in (model.online.action_value, model.online.state_value)
    )
    for actions in (model(ones), model.step(ones)[0], model.predict(ones, deterministic=False)[0]):
        assert len(set(actions)) == 3
    assert (
        len({*model(ones, stochastic=False), *model.predict(ones)[0], *baselines.load("unbroken").predict(ones)[0]})
        == 1
    )

    learn(Endless(action_space=env.action_space), 96, {"callbacks": [stop_at(48)]}, **settings)
    resumed = learn(Endless(action_space=env.action_space), 96, {"resume": True}, **settings)
    np.testing.assert_equal(resumed.get_state(), model.get_state())


@pytest.mark.filterwarnings("ignore:The run ends")
def test_the_envs_explore_at_log_spaced_rates():
    env = DummyVecEnv([Endless] * 3)
    rates = {"exploration_fraction": 0, "exploration_final_eps": 0.5, "exploration_spread": 2}
    best = learn(env, 6000, learning_starts=6000, train_freq=300, **rates).predict(np.ones(1))[0]
    others = [np.mean(np.array(each.actions) != best) for each in env.envs]
    np.testing.assert_allclose(others, [0.25, 0.125, 0.0625], atol=0.025)


@pytest.mark.parametrize("option", ["noisy_sigma", "exploration_spread"])
def test_parameter_noise_goes_with_neither(option):
    with pytest.raises(UsageError, match=f"param_noise can't be combined with .*{option}"):
        learn(Counter(), 10, param_noise=True, **{option: 1})
