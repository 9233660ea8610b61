import numpy as np
import pytest
from gymnasium import spaces

from baselines.deepq.agent import clip_each, double_q_targets, td_loss
from baselines.kit import QNetwork, Transitions, compile_function, keras, tf, weights_of
from tests.deepq.runs import give_q_values, learn, spy_on_tracked
from tests.envs import Counter, Noise

NO_NOISE = (None, None, None)


def test_the_loss_is_a_weighted_huber_loss_and_the_errors_are_not_weighted():
    q_values, actions, targets = tf.constant([[0.5, 9], [9, -2]]), tf.constant([0, 1]), tf.constant([0.0, 1])
    assert float(td_loss(q_values, actions, targets, None)[0]) == (0.125 + 2.5) / 2
    loss, errors = td_loss(q_values, actions, targets, tf.constant([1, 0.5]))
    assert float(loss) == (0.125 + 1.25) / 2 and errors.numpy().tolist() == [0.5, -3]


@pytest.mark.parametrize(("mask", "expected"), [(None, 1 + 0.5 * 20), ([[True, False, True]], 1 + 0.5 * 10)])
def test_the_online_network_picks_an_allowed_action_and_the_target_network_values_it(mask, expected):
    batch = Transitions(None, None, np.float32([1]), np.float32([0.5]), None, mask)
    targets = double_q_targets(batch, tf.constant([[-2.0, 3, -4]]), tf.constant([[10.0, 20, 30]]))
    assert targets.numpy().tolist() == [expected]


def test_each_tensor_is_clipped_by_its_own_norm():
    clipped = clip_each(tf.constant([30.0, 40, 3, 4, 0]), [tf.zeros((2, 1)), tf.zeros(2), tf.zeros(1)])
    np.testing.assert_allclose(clipped, [6, 8, 3, 4, 0])


def test_duelling_adds_the_centred_advantages_to_the_value():
    network = QNetwork(keras.Sequential([keras.Input((1,)), keras.layers.Identity()]), 3, [], True, False)
    network.action_value.set_weights([np.float32([[1, 2, 6]]), np.zeros(3)])
    network.state_value.set_weights([np.float32([[10]]), np.zeros(1)])
    assert network(np.float32([[1], [2]])).numpy().tolist() == [[8, 9, 13], [16, 18, 26]]


@pytest.mark.parametrize(("terminated", "truncated", "target"), [(False, True, 10.9), (True, True, 1)])
def test_only_a_time_limit_keeps_the_last_states_value(terminated, truncated, target, monkeypatch):
    tracked = spy_on_tracked(monkeypatch)
    model = learn(Counter(1, terminated, truncated), 1, gamma=0.99)
    give_q_values(model, online=[0, 0], target=[10, 10])
    batch = tracked["replay"].transitions(np.zeros(1, int), 0.99)
    assert (batch.obs.item(), batch.next_obs.item()) == (0, 1)
    assert -model.update(batch, None, NO_NOISE, 0.0)["errors"].numpy().item() == pytest.approx(target)


def naive_q_values(weights, x):
    kernel, bias, *streams = weights
    features = tf.nn.relu(x @ kernel + bias)
    advantages, value = (tf.nn.relu(features @ a + b) @ c + d for a, b, c, d in (streams[:4], streams[4:]))
    return value + advantages - tf.reduce_mean(advantages, 1, keepdims=True)


def naive_gradients(weights, target_weights, batch, importance):
    weights, losses, errors = [tf.constant(weight) for weight in weights], [], []
    with tf.GradientTape() as tape:
        tape.watch(weights)
        for x, action, reward, discount, next_x, share in zip(*batch, importance, strict=True):
            best = np.argmax(naive_q_values(weights, next_x[None]))
            target = reward + discount * float(naive_q_values(target_weights, next_x[None])[0, best])
            errors.append(error := naive_q_values(weights, x[None])[0, action] - target)
            losses.append(share * (error**2 / 2 if abs(error) < 1 else abs(error) - 0.5))
        loss = sum(losses) / len(losses)
    return [gradient.numpy() for gradient in tape.gradient(loss, weights)], errors, float(loss)


def test_three_steps_equal_those_of_a_naive_twin():
    model = learn(Noise(spaces.Box(-1, 1, (3,))), 0, num_layers=1, activation="relu", hiddens=[5], dueling=True)
    rng = np.random.default_rng(0)
    for weight in weights_of(model.target):
        weight.assign_add(0.1 * rng.standard_normal(weight.shape))
    weights, target_weights = ([w.numpy() for w in weights_of(network)] for network in (model.online, model.target))
    inputs = rng.standard_normal((2, 3, 6, 3), np.float32) * np.float32([0.2, 300, 1])[:, None, None]
    rewards, discounts, importance = rng.random((3, 3, 6), np.float32)
    batches = Transitions(inputs[0], rng.integers(3, size=(3, 6), dtype=np.int32), rewards, discounts, inputs[1])
    update = compile_function(lambda *data: tuple(model.update(*data, NO_NOISE, 0.01).values()), xla=True)

    means, squares, norms = [0] * len(weights), [0] * len(weights), []
    for step in range(3):
        batch = [column[step] for column in batches[:5]]
        loss, errors = update(Transitions(*batch), importance[step])
        gradients, expected_errors, expected_loss = naive_gradients(weights, target_weights, batch, importance[step])
        np.testing.assert_allclose(errors, expected_errors, rtol=1e-3, atol=1e-4)
        rate = 0.01 * (1 - 0.999 ** (step + 1)) ** 0.5 / (1 - 0.9 ** (step + 1))
        for i, gradient in enumerate(gradients):
            norms.append(np.linalg.norm(gradient))
            clipped = gradient * 10 / max(norms[-1], 10)
            means[i], squares[i] = 0.9 * means[i] + 0.1 * clipped, 0.999 * squares[i] + 0.001 * clipped**2
            weights[i] = weights[i] - rate * means[i] / (np.sqrt(squares[i]) + 1e-8)
    assert min(norms) < 10 < max(norms) and loss == pytest.approx(expected_loss, rel=1e-3)
    for weight, expected in zip(weights_of(model.online), weights, strict=True):
        np.testing.assert_allclose(weight.numpy(), expected, atol=1e-4)
