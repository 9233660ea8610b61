import copy
import math
import pickle

import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import UsageError, deepq, logger, r2d2, run
from baselines.deepq.exploration import ParameterNoise
from baselines.kit import keras
from tests.deepq.runs import give_q_values, learn
from tests.envs import Counter, Noise
from tests.support import flat_weights

ONES = np.ones((3000, 1), np.float32)


@pytest.fixture
def act():
    model = learn(Counter(action_space=spaces.Discrete(3, start=-1)), 10, exploration_final_eps=0.3)
    give_q_values(model, [1, 2, 3])
    return model


def shares(actions):
    return np.bincount(actions + 1, minlength=3) / len(actions)


def test_calls_explore_at_the_last_rate_and_predict_is_greedy(act):
    for actions in (act(ONES), act.step(ONES, S=None, M=None)[0], act.predict(ONES, deterministic=False)[0]):
        np.testing.assert_allclose(shares(actions), [0.1, 0.1, 0.8], atol=0.03)
    assert {*act(ONES, stochastic=False), *act.step(ONES, stochastic=False)[0], *act.predict(ONES)[0]} == {1}
    assert act.step(ONES[0])[0].shape == (1,) and act.step(ONES[0])[1:] == (None, None, None)
    assert act.initial_state is None and act.value(ONES[:2]).tolist() == [3, 3]


def test_update_eps_holds_from_the_next_call(act):
    assert len(set(act(ONES, update_eps=0))) == 3 and set(act(ONES)) == {1}
    with pytest.raises(UsageError, match="update_eps"):
        act(ONES, update_eps=2)


def test_a_mask_holds_for_random_and_greedy_actions_and_for_values(act):
    np.testing.assert_allclose(shares(act(ONES, action_mask=[1, 1, 0])), [0.15, 0.85, 0], atol=0.03)
    assert act.predict(ONES[0], action_mask=[1, 0, 0])[0] == -1 and act.value(ONES[0], action_mask=[1, 1, 0]) == 2


def test_inspect_gives_all_q_values_and_the_best_that_is_allowed():
    model = learn(Counter(action_space=spaces.Discrete(3)), 0, dueling=True)
    give_q_values(model, [1, 2, 6])
    model.online.state_value.set_weights([np.zeros((8, 1)), np.float32([10])])
    seen = model.inspect(ONES[0], action_mask=[1, 1, 0])
    assert (seen.q_values.tolist(), seen.value, seen.probabilities) == ([8, 9, 13], 9, None)


def test_a_copy_has_the_weights_the_epsilon_and_the_methods_of_its_own(act):
    for other in (copy.deepcopy(act), pickle.loads(pickle.dumps(act))):  # noqa: S301
        other.save_act("copy")
        np.testing.assert_equal(other.load_act("copy").get_state(), act.get_state())
        other(ONES, update_eps=0)
        assert set(other(ONES)) == {1} and act.epsilon == 0.3


def test_load_act_refuses_a_model_of_another_algorithm():
    r2d2.learn(env=Counter(), total_timesteps=0, nlstm=2, hiddens=[], save_path="m")
    with pytest.raises(UsageError, match="not a model of deepq"):
        deepq.load_act("m")


def test_batch_statistics_follow_the_batches_that_are_trained_on():
    norm = keras.layers.BatchNormalization(momentum=0.5)
    deepq.learn(Counter(1000), norm, total_timesteps=2, learning_starts=0, train_freq=2, batch_size=1000, preset=False)
    assert norm.moving_mean.numpy().item() == pytest.approx(0.25, abs=0.05)  # half the mean of observations 0 and 1


def test_save_act_and_load_act_keep_the_weights_and_epsilon(act):
    logger.configure("logs", [])
    act.save_act()
    for load in (deepq.load_act, deepq.deepq.ActWrapper.load_act, act.load_act, baselines.load):
        np.testing.assert_equal(load("logs/model.pkl").get_state(), act.get_state())
    np.testing.assert_allclose(shares(deepq.load_act("logs/model.pkl")(ONES)), [0.1, 0.1, 0.8], atol=0.03)


def test_the_command_line_loads_the_streams_that_a_model_has():
    flags = ["--num_timesteps=0", "--save_path=m", "--dueling=false", "--hiddens=[64,64]", "--layer_norm=true"]
    model = run.main(["--alg=deepq", "--env=CartPole-v1", *flags])
    assert model.online.state_value is None
    assert [w.shape for w in model.online.action_value.weights] == [(64, 64), *[(64,)] * 3] * 2 + [(64, 2), (2,)]
    assert len(model.online.torso.weights) == 4
    assert np.array_equal(flat_weights(run.main(["--load_path=m", "--num_timesteps=0"])), flat_weights(model))
    with pytest.raises(UsageError, match=r"Set hiddens=\[64, 64\], dueling=False, layer_norm=True"):
        deepq.learn("CartPole-v1", "mlp", total_timesteps=0, load_path="m", hiddens=[8], dueling=True, layer_norm=False)


def test_a_q_function_makes_keras_models_with_weights_of_their_own():
    q_func, inputs = deepq.models.build_q_func("mlp", hiddens=[5], num_layers=1, num_hidden=4), keras.Input((2,))
    first, second = (keras.Model(inputs, q_func(inputs, 3)) for _ in "12")
    assert first.count_params() == 12 + (25 + 18) + (25 + 6)
    rows = np.ones((7, 2), np.float32)
    assert first(rows).shape == (7, 3) and not np.allclose(first(rows), second(rows))
    with pytest.raises(UsageError, match="recurrent"):
        deepq.models.build_q_func("lstm", nlstm=2)(inputs, 3)


class TestParameterNoise:
    @pytest.fixture
    def model(self):
        return learn(Noise(spaces.Box(-1, 1, (1,))), 0, hiddens=[6], dueling=True)

    def test_the_scale_moves_by_one_percent_towards_the_threshold(self, model):
        noise = ParameterNoise(model.online, 1, np.random.default_rng(0))
        noise.scores(ONES[:1], None, epsilon=0.5)
        assert noise.scale == 0.01 * 1.01
        noise.scores(ONES[:1], None, epsilon=1e-9)
        assert noise.scale == pytest.approx(0.01)

    def test_at_the_settled_scale_half_of_all_noisy_copies_pass_the_threshold(self, model):
        rng, scales = np.random.default_rng(0), []
        noise = ParameterNoise(model.online, 1, rng)
        for _ in range(1000):
            noise.scores(ONES[:1], None, epsilon=0.1)
            scales.append(noise.scale)

        def log_policy(scale):
            weights = model.online.action_value.get_weights()
            a, b, c, d = (weight + scale * rng.standard_normal(weight.shape) for weight in weights)
            scores = np.maximum(features @ a + b, 0) @ c + d
            return scores - np.logaddexp.reduce(scores)

        features = model.online.torso(ONES[:1]).numpy()[0]
        clean = log_policy(0)
        divergences = np.array([np.exp(clean) @ (clean - log_policy(np.mean(scales[600:]))) for _ in range(400)])
        assert np.mean(divergences < -math.log(1 - 0.1 + 0.1 / 3)) == pytest.approx(0.5, abs=0.1)

    def test_each_env_keeps_its_own_noise_until_it_is_redrawn(self, model):
        noise = ParameterNoise(model.online, 2, np.random.default_rng(0))
        noise.redraw([0, 1])
        first = noise.scores(ONES[:2], None, 0.1)
        noise.redraw([1])
        second = noise.scores(ONES[:2], None, 0.1)
        assert np.array_equal(first[0], second[0]) and len({*first[:, 0], *second[:, 0]}) == 3
        assert 0.001 < np.abs(first - model.online.action_value(model.online.torso(ONES[:2]))).max() < 0.2
