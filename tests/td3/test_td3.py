import numpy as np
import pytest

from baselines import td3
from baselines.td3._model import Model
from tests import learning
from tests import off_policy as twin
from tests.envs import Identity
from tests.support import flat_weights

SETTINGS = {"tau": 0.1, "policy_delay": 2, "action_noise": 0.1, "target_noise": 0.8, "target_noise_clip": 0.5}


@pytest.mark.parametrize("xla", "01")
def test_critics_follow_the_naive_loss_and_the_actor_and_targets_move_at_every_second_step(xla, monkeypatch):
    monkeypatch.setenv("BASELINES_XLA", xla)
    model, batches = twin.make_model(Model, **SETTINGS), twin.make_batches()
    inputs, actions, returns, discounts, next_inputs = (column[0] for column in batches)
    start = twin.weights_of(model)
    noise = (0.8 * np.random.default_rng(5).standard_normal((16, 2), np.float32)).clip(-0.5, 0.5)
    next_actions = (np.tanh(twin.forward(start, "target_actor", next_inputs)) + noise).clip(-1, 1)
    targets = returns + discounts * twin.values(start, "target_critic", next_inputs, next_actions).min(0)

    def critic_loss(weights):
        return ((twin.values(weights, "critic", inputs, actions) - targets) ** 2).mean(1).sum()

    def actor_loss(weights):
        return -twin.values(weights, "critic", inputs, np.tanh(twin.forward(weights, "actor", inputs)))[0].mean()

    figures = model._update(batches, np.random.default_rng(5), lr=0.01)
    first = twin.weights_of(model)
    assert figures["loss/critic_loss"] == pytest.approx(critic_loss(start), rel=1e-5)
    expected = twin.numerical_gradient(critic_loss, start, "critic")
    np.testing.assert_allclose(twin.first_gradient(model, "critic_optimizer"), expected, atol=1e-4)
    assert all(np.array_equal(first[name], start[name]) != name.startswith("critic") for name in start)

    model._update(batches, np.random.default_rng(6), lr=0.01)
    second = twin.weights_of(model)
    expected = twin.numerical_gradient(actor_loss, second | {n: w for n, w in first.items() if "actor" in n}, "actor")
    np.testing.assert_allclose(twin.first_gradient(model, "actor_optimizer"), expected, atol=1e-5)
    twin.check_targets_moved(first, second, tau=0.1)


@pytest.mark.xla
def test_steps_in_one_call_equal_a_call_for_each():
    together, apart = (twin.make_model(Model, **SETTINGS) for _ in range(2))
    batches, rng = twin.make_batches(count=5), np.random.default_rng(0)
    together._update(batches, np.random.default_rng(0), lr=0.01)
    for index in range(5):
        apart._update(type(batches)(*(column[index : index + 1] for column in batches)), rng, lr=0.01)
    np.testing.assert_allclose(flat_weights(together), flat_weights(apart), atol=1e-6)


def test_exploration_noise_is_relative_to_the_bounds_and_differs_by_env():
    model = twin.make_model(Model, **SETTINGS)
    for variable in model._weights().values():
        variable.assign(0 * variable)
    assert model.step(np.zeros((4000, 3)))[0].std(axis=0) == pytest.approx(2 * 0.1, rel=0.1)
    assert not model.predict(np.zeros((9, 3)))[0].any()


@pytest.mark.xla
def test_learns_identity():
    def make_env():
        return Identity(learning.IDENTITY_SPACES["continuous"])

    settings = {
        "num_hidden": 32,
        "batch_size": 64,
        "lr": 3e-3,
        "learning_starts": 200,
        "train_freq": 10,
        "gradient_steps": 10,
    }
    model = td3.learn(env=make_env(), total_timesteps=2000, gamma=0.5, seed=0, **settings)
    rewards, _ = learning.play(model, make_env, steps=20)
    assert rewards.mean() > -0.02
