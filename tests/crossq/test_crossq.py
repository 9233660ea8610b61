import numpy as np
import pytest

from baselines import crossq, kit
from baselines.kit import keras, tf
from tests import learning
from tests import off_policy as twin
from tests.sac.test_sac import naive_sample

PAIR = np.float32([[0], [20]])


def test_renormalisation_has_its_known_answers_before_and_after_the_warm_up():
    layer = kit.BatchRenormalization(warm_up=1)
    np.testing.assert_allclose(layer(PAIR), PAIR / np.sqrt(1.001), rtol=1e-6)
    np.testing.assert_allclose(layer(PAIR, training=True), [[-1], [1]], atol=1e-4)
    np.testing.assert_allclose([layer.moving_mean[0], layer.moving_variance[0]], [0.1, 1.99], rtol=1e-5)
    layer.moving_mean.assign([0])
    layer.moving_variance.assign([1])
    np.testing.assert_allclose(layer(PAIR, training=True), [[2], [8]], atol=1e-4)


def test_within_its_bounds_renormalisation_gives_the_values_of_inference_and_the_gradient_of_the_batch():
    layer, inputs = kit.BatchRenormalization(warm_up=0), tf.constant([[0.0], [1], [3]])
    expected = layer(inputs)
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        outputs = layer(inputs, training=True)
    np.testing.assert_allclose(outputs, expected, atol=1e-6)
    np.testing.assert_allclose(tape.gradient(outputs, inputs), 0, atol=1e-6)  # their sum is centred


def naive(weights, network, inputs, training):
    """Renormalisation, a tanh layer, renormalisation, the head. It is still the warm-up."""
    own = [x for name, x in weights.items() if name.startswith(f"{network}.")]

    def normalized(x, gain, shift, mean, variance, _):
        mean, variance = (x.mean(0), x.var(0)) if training else (mean, variance)
        return (x - mean) / np.sqrt(variance + 1e-3) * gain + shift

    return normalized(np.tanh(normalized(inputs, *own[:5]) @ own[5] + own[6]), *own[7:12]) @ own[12] + own[13]


def model_with_positive_variances(**keywords):
    model = twin.make_model(crossq.learn, **keywords)
    for layer in kit.all_layers(model.layers):
        if isinstance(layer, kit.BatchRenormalization):
            layer.moving_variance.assign(0.5 + abs(layer.moving_variance.numpy()))
            layer.calls.assign(0)
    return model


def test_a_step_follows_the_gradients_of_the_naive_losses():
    model = model_with_positive_variances(policy_delay=1, adam_beta1=0.9)
    before, batches = twin.weights_of(model), twin.make_batches()
    obs, actions, returns, discounts, next_obs = batch = [column[0] for column in batches[:5]]
    noise, next_noise = np.random.default_rng(5).standard_normal((2, 16, 2), np.float32)
    temperature = np.exp(before["temperature_log.0"])

    def values(weights, rows, training):
        return np.array([naive(weights, f"critic_{n}", rows, training)[:, 0] for n in (1, 2)])

    def critic_loss(weights):
        chosen, log_probs = naive_sample(naive(before, "actor", next_obs, False), next_noise)
        rows = np.block([[obs, actions], [next_obs, chosen]])
        targets = returns + discounts * (values(before, rows, True)[:, 16:].min(0) - temperature * log_probs)
        return ((values(weights, rows, True)[:, :16] - targets) ** 2).mean(1).sum()

    def actor_loss(weights):
        chosen, log_probs = naive_sample(naive(weights, "actor", obs.astype(float), True), noise)
        return (temperature * log_probs - values(weights, np.hstack([obs, chosen]), False).min(0)).mean()

    metrics = model.agent.update(kit.Transitions(*batch), noise, next_noise, 0.01)

    for name, loss in (("critic", critic_loss), ("actor", actor_loss)):
        assert float(metrics[f"loss/{name}_loss"]) == pytest.approx(loss(before), rel=1e-4)
        trained = {key: x for key, x in before.items() if model.weights[key].trainable}
        expected = twin.numerical_gradient(lambda some, loss=loss: loss(before | some), trained, name)
        np.testing.assert_allclose(twin.first_gradient(model, f"{name}_optimizer"), expected, atol=2e-4, rtol=2e-4)
    assert not any("target" in name for name in before)
    model.policy.refresh()
    assert model.policy.mirror
    np.testing.assert_allclose(model.policy.outputs(obs), naive(twin.weights_of(model), "actor", obs, False), atol=1e-5)


def test_an_actor_update_leaves_the_critics_alone():
    model = model_with_positive_variances()
    before = twin.weights_of(model)
    model.agent.update_actor(twin.make_batches().obs[0], np.ones((16, 2), np.float32), 0.01)
    changed = {name.partition(".")[0] for name, x in twin.weights_of(model).items() if (x != before[name]).any()}
    assert changed == {"actor", "temperature_log"}


class Opaque(keras.Layer):
    def build(self, shape):
        self.dense = keras.layers.Dense(5)
        self.dense.build(shape)

    def call(self, x):
        return self.dense(x)


def nested(x):
    inner = keras.Sequential([keras.layers.Dense(6, "relu"), keras.Sequential([keras.layers.Dense(3)])])
    return keras.layers.Concatenate()([inner(x), x])


@pytest.mark.parametrize(("network", "widths"), [(nested, [3, 6, 6]), (Opaque(), [5])])
def test_own_networks_are_renormalised_before_each_dense_layer_that_can_be_seen(network, widths):
    model = crossq.learn(env="Pendulum-v1", total_timesteps=0, network=network)
    layers = [x for x in kit.all_layers(model.agent.actor) if isinstance(x, kit.BatchRenormalization)]
    assert sorted(layer.gamma.shape[0] for layer in layers) == widths


def test_num_hidden_sets_the_width_of_the_critics_too():
    agent = crossq.learn(env="Pendulum-v1", total_timesteps=0, preset=False, num_hidden=7).agent
    assert agent.actor.layers[-1].kernel.shape[0] == agent.critics[0].layers[-1].kernel.shape[0] == 7


def test_learns_identity():
    settings = {"num_hidden": 16, "batch_size": 32, "lr": 0.01, "train_freq": 10, "gradient_steps": 10}
    learning.check_identity(crossq.learn, "continuous", learning_starts=100, initial_ent_coef=0.02, **settings)
