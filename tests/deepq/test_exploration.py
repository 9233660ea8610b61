"""Noisy layers, and rates that differ by env."""

import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import UsageError
from baselines._tensor.backend import tf
from baselines.common.vec_env import DummyVecEnv
from baselines.deepq._streams import Pass, factorised_noise, make_stream
from tests.deepq.runs import learn
from tests.envs import Counter, Endless
from tests.support import stop_at

GREEDY = {"exploration_fraction": 0, "exploration_final_eps": 0}


def test_a_noisy_layer_starts_as_in_the_paper():
    (layer,) = make_stream(100, [], 200, False, 0.5).layers
    for mean in (layer.mean.kernel.numpy(), layer.mean.bias.numpy()):
        assert -0.1 <= mean.min() < -0.09 and 0.09 < mean.max() <= 0.1
    assert {*layer.kernel_sigma.numpy().flat, *layer.bias_sigma.numpy()} == {np.float32(0.05)}


def test_noise_is_the_signed_root_of_a_gaussian():
    noise = factorised_noise(np.random.default_rng(0), (5, 4))
    np.testing.assert_allclose(
        noise * np.abs(noise), np.random.default_rng(0).standard_normal((5, 4), np.float32), 1e-6
    )


def test_a_noisy_pass_equals_one_with_disturbed_weights():
    stream, rng = make_stream(3, [4], 2, False, 0.5), np.random.default_rng(0)
    stream.set_weights([rng.standard_normal(weight.shape) for weight in stream.weights])
    x, noise = rng.standard_normal((1, 3), np.float32), rng.standard_normal((1, 14), np.float32)

    def disturbed(layer, x, of_inputs, of_outputs):
        kernel = layer.mean.kernel.numpy() + layer.kernel_sigma.numpy() * np.outer(of_inputs, of_outputs)
        return x @ kernel + layer.mean.bias.numpy() + layer.bias_sigma.numpy() * of_outputs

    _, *parts = np.split(noise[0], [1, 4, 8, 12])
    expected = disturbed(stream.layers[2], np.maximum(disturbed(stream.layers[0], x, *parts[:2]), 0), *parts[2:])
    np.testing.assert_allclose(Pass(stream, 1)(tf.constant(x), noise), expected, rtol=1e-5)
    assert np.array_equal(Pass(stream, 1)(x), stream(x))


def test_noisy_layers_explore_are_learned_and_resume_exactly():
    env, ones = Endless(action_space=spaces.Discrete(3)), np.ones((200, 1), np.float32)
    settings = {"noisy_sigma": 2, "dueling": True, "train_freq": 8, "gamma": 0.9, **GREEDY}
    model = learn(env, 96, {"log_path": "unbroken"}, **settings)
    assert set(env.actions[:20]) == {0, 1, 2}
    assert all(np.ptp(stream.layers[0].kernel_sigma.numpy()) > 0 for stream in list(model._online.parts.values())[1:])
    for actions in (model(ones), model.step(ones)[0], model.predict(ones, deterministic=False)[0]):
        assert len(set(actions)) == 3
    assert (
        len({*model(ones, stochastic=False), *model.predict(ones)[0], *baselines.load("unbroken").predict(ones)[0]})
        == 1
    )

    learn(Endless(action_space=env.action_space), 96, {"callbacks": stop_at(48)}, **settings)
    resumed = learn(Endless(action_space=env.action_space), 96, {"resume": True}, **settings)
    np.testing.assert_equal(resumed._get_state(), model._get_state())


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
