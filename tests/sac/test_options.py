"""DroQ's options, gSDE, the network simba and weight decay."""

import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import UsageError, deepq, kit, ppo2, sac
from baselines._tensor.layers import QuickDropout
from baselines.kit import keras
from baselines.kit.testing import Contract
from tests import off_policy as twin
from tests.export.comparing import assert_exports_as_it_predicts, observations
from tests.export.conftest import server  # noqa: F401
from tests.sac.subject import SUBJECT
from tests.shortcuts import unoptimized_graphs

SPACE = spaces.Box(-1, 1, (3,))
NOISE = np.random.default_rng(5).standard_normal((2, 16, 2), np.float32)


def untrained(learn=sac.learn, env="Pendulum-v1", **keywords):
    return learn(env=env, total_timesteps=0, seed=0, **keywords)


def step(model, lr=0.01):
    return model.agent.update(kit.Transitions(*(column[0] for column in twin.make_batches()[:5])), *NOISE, lr)


def kinds(network):
    return [type(x).__name__ for x in network.layers[0].operations if type(x).__name__ not in ("InputLayer", "Flatten")]


def test_droqs_critics_have_dropout_and_layer_normalisation_before_each_activation():
    agent = untrained(num_critics=3, critic_dropout=0.01, critic_layer_norm=True).agent
    for critic in (*agent.critics, *agent.target_critics):
        assert kinds(critic) == ["Dense", "QuickDropout", "LayerNormalization", "Activation"] * 2
    assert len(agent.critics) == 3 and kinds(agent.actor) == ["Dense", "Activation"] * 2


def test_a_network_without_dense_layers_gets_them_at_its_end():
    critic = untrained(network=lambda x: keras.layers.Activation("tanh")(x), critic_layer_norm=True).agent.critics[0]
    assert kinds(critic) == ["Activation", "LayerNormalization"]


def test_the_dropout_draws_new_masks_for_the_targets_and_the_actor_too_and_none_for_inspect():
    model = twin.make_model(sac.learn, critic_dropout=0.5)

    def draws(critics):
        return [int(x.seed_generator.state[1]) for x in kit.all_layers(critics) if isinstance(x, keras.layers.Dropout)]

    step(model)
    model.inspect(np.ones(3))
    assert (draws(model.agent.target_critics), draws(model.agent.critics)) == ([1, 1], [2, 2])


def test_the_dropout_has_its_rate_keeps_the_mean_and_has_independent_masks():
    first, second = (QuickDropout(0.2, seed=seed) for seed in (0, 1))
    masks = np.array([layer(np.ones((400, 256), np.float32), training=True) for layer in (first, first, second)])
    assert set(masks.flat) == {0, 1.25} and masks.mean((1, 2)) == pytest.approx(1, abs=0.005)
    others = [masks[0], masks[1], masks[2], np.roll(masks[0], 1, 0), np.roll(masks[0], 1, 1)]
    np.testing.assert_allclose(np.corrcoef(np.reshape(others, (5, -1))), np.eye(5), atol=0.012)


def test_with_a_delay_the_targets_move_in_each_step_and_the_actor_and_temperature_in_every_third():
    model, moved = twin.make_model(sac.learn, policy_delay=3), []
    for _ in range(6):
        before = twin.weights_of(model)
        step(model)
        changed = {name for name, x in twin.weights_of(model).items() if (x != before[name]).any()}
        assert {"critic_1.0", "target_critic_2.0"} <= changed
        moved.append(len(changed & {"actor.0", "log_temperature.0"}))
    assert moved == [0, 0, 2, 0, 0, 2]


def test_gsde_has_the_variance_of_its_features_and_passes_gradients_to_them():
    model, obs = twin.make_model(sac.learn, use_sde=True), 3 * twin.make_batches().obs[0]
    before = twin.weights_of(model)

    def naive(weights):
        w1, b1, w2, b2, log_sigma = (weights[f"actor.{i}"] for i in range(5))
        features = np.tanh(obs @ w1 + b1)
        variance = np.c_[features, np.ones(16)] ** 2 @ np.exp(log_sigma) ** 2 + 1e-6
        return np.hstack([(features @ w2 + b2).clip(-2, 2), np.log(variance) / 2])

    with kit.tf.GradientTape() as tape:
        outputs = model.agent.actor(obs)
        log_stds = kit.tf.reduce_sum(outputs[:, 2:])
    np.testing.assert_allclose(outputs, naive(before), atol=1e-5)
    expected = twin.numerical_gradient(lambda weights: naive(weights)[:, 2:].sum(), before, "actor")
    np.testing.assert_allclose(
        kit.flat_gradient(tape, log_stds, kit.variables_of(model.agent.actor)), expected, atol=1e-4
    )
    np.testing.assert_allclose(model.inspect(obs).std, 2 * np.exp(naive(before)[:, 2:]), rtol=1e-4)


def test_held_noise_lasts_for_its_period_differs_by_env_and_has_the_policys_deviation():
    model, obs = untrained(use_sde=True), np.ones((4000, 3), np.float32)
    noise = kit.HeldNoise(model.policy, np.random.default_rng(0), period=2)
    first, second, third = (noise.act(obs) for _ in range(3))
    assert model.policy.mirror and (first == second).all() and (first != third).all()
    mean, log_std = model.agent.actor(obs[:1]).numpy()[0]
    assert (np.arctanh(first).mean(), np.arctanh(first).std()) == pytest.approx((mean, np.exp(log_std)), abs=0.02)


def test_simba_is_residual_with_critics_of_twice_the_size_and_acts_in_numpy():
    model = untrained(network="simba", num_hidden=4, num_blocks=2)
    obs, own = np.random.default_rng(0).standard_normal((5, 3), np.float32), iter(model.agent.actor.get_weights())

    def dense(x):
        return x @ next(own) + next(own)

    def normalized(x):
        return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6) * next(own) + next(own)

    x = dense(obs)
    for _ in range(2):
        x = x + dense(np.maximum(dense(normalized(x)), 0))
    assert model.policy.mirror
    np.testing.assert_allclose(model.policy.outputs(obs), dense(normalized(x)), atol=1e-5)
    kernels = [tuple(x.shape) for x in model.agent.critics[0].weights if len(x.shape) == 2]
    assert kernels == [(4, 8), *[(8, 32), (32, 8)] * 4, (8, 1)]


@pytest.mark.parametrize(
    ("keywords", "factor"),
    [
        ({"weight_decay": 0.5}, 0.95),
        ({"weight_decay": 0.5, "optimizer": "adamw"}, 0.95),
        ({"network": "simba"}, 0.999),
        ({"network": "simba", "weight_decay": 0}, 1),
        ({}, 1),
    ],
)
def test_weight_decay_shrinks_the_networks_apart_from_their_gradient_and_spares_the_temperature(keywords, factor):
    model = untrained(num_hidden=4, initial_ent_coef=0.5, **keywords)
    before, agent = twin.weights_of(model), model.agent
    for optimizer in (agent.actor_optimizer, agent.temperature.optimizer):
        optimizer.apply(0 * kit.flatten(optimizer.variables), 0.1)
    after = twin.weights_of(model)
    np.testing.assert_allclose(after["actor.0"], factor * before["actor.0"], rtol=1e-6)
    assert after["log_temperature.0"] == before["log_temperature.0"]


def test_simba_normalises_observations_where_the_preset_would_not():
    normalizer = untrained(network="simba", num_hidden=4).spec.normalizer
    assert normalizer.ob_rms is not None and normalizer.ret_rms is None
    assert untrained(network="simba", num_hidden=4, normalize=False).spec.normalizer is None


def test_critic_hidden_reaches_a_separate_value_network():
    policy = untrained(ppo2.learn, value_network="copy", num_hidden=3, critic_hidden=5).policy
    assert (policy.policy_network.output_shape[1], policy.value_network.output_shape[1]) == (3, 5)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"sde_sample_freq": 4}, "applies only to gSDE"),
        ({"use_sde": True, "env": "CartPole-v1"}, "needs Box actions"),
        ({"critic_dropout": 0.1, "network": keras.layers.BatchNormalization()}, "Use layer normalisation"),
        ({"learn": ppo2.learn, "value_network": "ln_mlp", "critic_hidden": 5}, "no option of the value_network"),
        ({"learn": deepq.learn, "env": "CartPole-v1", "use_sde": True}, "use_sde is an option of ppo2, sac, tqc"),
        ({"critic_dropout": 1}, "below 1"),
        ({"num_critics": 10**6}, "the limit is"),
        ({"weight_decay": 0.1, "optimizer": keras.optimizers.SGD()}, "optimiser's own weight_decay"),
        ({"learn": deepq.learn, "env": "CartPole-v1", "critic_hidden": 8}, "Leave out critic_hidden"),
    ],
)
def test_options_that_would_have_no_effect_are_refused(keywords, message):
    with pytest.raises(UsageError, match=message):
        untrained(**keywords)


def test_a_model_keeps_the_options_that_shape_it():
    with pytest.raises(UsageError, match="has networks for num_critics=2, use_sde=False"):
        untrained(load_path=untrained(num_hidden=4), use_sde=True, num_critics=3)


@unoptimized_graphs()
def test_all_options_together_resume_load_and_export(tmp_path, server):  # noqa: F811
    options = {"network": "simba", "num_hidden": 4, "use_sde": True, "sde_sample_freq": 7, "policy_delay": 2}
    options |= {"num_critics": 1, "critic_dropout": 0.1, "critic_layer_norm": True}
    contract = Contract(sac.learn, tmp_path, 256, env="Pendulum-v1", **SUBJECT.small | options)
    contract.check_resuming()
    started = sac.learn(env="Pendulum-v1", total_timesteps=0, load_path=tmp_path / "unbroken")
    np.testing.assert_equal(started.get_state()["weights"], contract.model.get_state()["weights"])
    assert_exports_as_it_predicts(
        server, baselines.load(tmp_path / "unbroken"), lambda rows, seed: observations(SPACE, rows, seed)
    )
