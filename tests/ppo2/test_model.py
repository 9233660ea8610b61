import copy

import numpy as np
import pytest
from gymnasium import spaces

from baselines import UsageError
from baselines.common.distributions import CategoricalPd
from baselines.kit import tf
from baselines.ppo2.agent import Batch, Coefficients, loss_terms
from tests.ppo2.updates import make_batch, make_model, trainer
from tests.support import REFERENCE, flat_weights, needs_reference


@pytest.fixture(scope="module")
def traced():
    model = make_model()
    return model, trainer(model), copy.deepcopy(model.get_state())


@pytest.fixture
def fresh(traced):
    """A model as `make_model` gives it, and its `trainer`, whose traces the tests share."""
    model, train, start = traced
    model.set_state(start)
    return model, train


def test_loss_terms_by_hand():
    # Both actions have probability 1/2 now, so the ratios are 2, 1/2 and 1.
    old_neglogps = -np.log(np.float32([0.25, 1.0, 0.5]))
    batch = Batch(None, [0, 1, 0], np.float32([2, 0, 1]), np.float32([0, 0, 0]), old_neglogps, None)
    arguments = CategoricalPd(np.zeros((3, 2))), np.float32([1, 1, 0.1]), batch, np.float32([1, 1, -1])

    terms = loss_terms(*arguments, Coefficients(0, 0.2, 0.5, 0))

    assert float(terms["loss/policy_loss"]) == pytest.approx((-1.2 - 0.5 + 1) / 3)
    assert float(terms["loss/value_loss"]) == pytest.approx(0.5 * (1.5**2 + 1 + 0.9**2) / 3)
    assert float(terms["loss/policy_entropy"]) == pytest.approx(np.log(2))
    assert float(terms["loss/approxkl"]) == pytest.approx(np.log(2) ** 2 / 3)
    assert float(terms["loss/clipfrac"]) == pytest.approx(2 / 3)
    assert float(loss_terms(*arguments, Coefficients(0, 0.2, None, 0))["loss/value_loss"]) == pytest.approx(
        0.5 * (1 + 1 + 0.9**2) / 3
    )


@needs_reference
@pytest.mark.parametrize(("task", "xla"), [("cartpole", "1"), ("pendulum", "0")])
def test_three_updates_match_openai_baselines(task, xla, monkeypatch):
    monkeypatch.setenv("BASELINES_XLA", xla)
    data = np.load(REFERENCE / "updates" / f"ppo2_{task}_update.npz")
    action_space = spaces.Discrete(2) if task == "cartpole" else spaces.Box(-2, 2, (1,))
    model = make_model(action_space, spaces.Box(-9, 9, data["obs"].shape[1:]))
    torso = [f"mlp_fc{layer}/{part}" for layer in (0, 1) for part in "wb"]
    head = ["pi/w", "pi/b", *(["pi/logstd"] if task == "pendulum" else [])]
    names = [*(f"pi/{name}" for name in torso), *(f"vf/{name}" for name in torso), *head, "vf/w", "vf/b"]
    variables = dict(zip(names, model.weights.values(), strict=True))
    for name, variable in variables.items():
        variable.assign(data[f"before/ppo2_model/{name}:0"])

    train, columns = trainer(model), {**data, "values": data["old_values"], "neglogpacs": data["old_neglogp"]}
    losses = [train(0.01, columns) for _ in range(3)]
    np.testing.assert_allclose(losses, data["losses"], atol=1e-6, rtol=0)
    for name, variable in variables.items():
        np.testing.assert_allclose(variable.numpy(), data[f"after/ppo2_model/{name}:0"], atol=1e-6, rtol=0)


def naive_loss(weights, columns, advantages):
    """PPO's loss for `make_model`'s networks, in float64."""
    w1, b1, w2, b2, v1, c1, v2, c2, w3, b3, logstd, v3, c3 = weights
    mean = np.tanh(np.tanh(columns["obs"] @ w1 + b1) @ w2 + b2) @ w3 + b3
    value = (np.tanh(np.tanh(columns["obs"] @ v1 + c1) @ v2 + c2) @ v3 + c3)[:, 0]
    neglogp = (0.5 * ((columns["actions"] - mean) / np.exp(logstd)) ** 2 + logstd + 0.5 * np.log(2 * np.pi)).sum(1)
    ratio = np.exp(columns["neglogpacs"] - neglogp)
    policy = -np.minimum(advantages * ratio, advantages * ratio.clip(0.8, 1.2)).mean()
    clipped = columns["values"] + (value - columns["values"]).clip(-0.2, 0.2)
    critic = 0.5 * np.maximum((value - columns["returns"]) ** 2, (clipped - columns["returns"]) ** 2).mean()
    return policy - 0.01 * (logstd + 0.5 * np.log(2 * np.pi * np.e)).sum() + 0.5 * critic


@pytest.mark.parametrize("pieces", [1, 4])
def test_updates_equal_a_naive_twin_with_numerical_gradients(pieces):
    model, columns = make_model(max_grad_norm=0.2, microbatch_size=32 // pieces if pieces > 1 else None), make_batch()
    columns["returns"] = 3 * columns["returns"] + 1
    shapes = [variable.shape for variable in model.weights.values()]
    theta = flat_weights(model).astype(np.float64)
    advantages = (columns["returns"] - columns["values"]).astype(np.float64)
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)

    def clipped_gradient(rows):
        def loss(flat):
            parts = np.split(flat, np.cumsum([np.prod(shape) for shape in shapes])[:-1])
            weights = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
            return naive_loss(weights, {name: column[rows] for name, column in columns.items()}, advantages[rows])

        gradient = np.array([loss(theta + step) - loss(theta - step) for step in 1e-6 * np.eye(len(theta))]) / 2e-6
        assert np.linalg.norm(gradient) > 0.2
        return gradient * 0.2 / np.linalg.norm(gradient)

    m, v, train = 0, 0, trainer(model)
    for t in (1, 2, 3):
        gradient = np.mean([clipped_gradient(rows) for rows in np.arange(32).reshape(pieces, -1)], axis=0)
        m, v = 0.9 * m + 0.1 * gradient, 0.999 * v + 0.001 * gradient**2
        theta = theta - 0.01 * np.sqrt(1 - 0.999**t) / (1 - 0.9**t) * m / (np.sqrt(v) + 1e-5)
        train(0.01, columns)
    np.testing.assert_allclose(flat_weights(model), theta, atol=2e-6, rtol=0)


def test_the_compiled_loop_equals_a_step_on_each_minibatch(fresh):
    (stepped, train), looped, columns = fresh, make_model(), make_batch(128)
    minibatches = np.random.default_rng(0).permutation(np.arange(256) % 128).reshape(8, 32)

    mean_losses = trainer(looped)(0.01, columns, minibatches=minibatches)
    losses = [train(0.01, {k: column[rows] for k, column in columns.items()}) for rows in minibatches]

    np.testing.assert_allclose(flat_weights(looped), flat_weights(stepped), atol=1e-6)
    np.testing.assert_allclose(mean_losses, np.mean(losses, axis=0), atol=1e-6)


def test_value_clipping_can_be_turned_off_or_given_its_own_range(fresh):
    (model, train), columns = fresh, make_batch()
    errors = model.value(columns["obs"]) - columns["returns"]

    def value_loss(cliprange, cliprange_vf):
        return train(0.0, columns, cliprange, cliprange_vf)[1]

    assert value_loss(0.2, None) == pytest.approx(0.5 * np.mean(errors**2))
    assert value_loss(0.2, 0.2) > value_loss(0.2, 0.4) > value_loss(0.2, None)
    assert value_loss(0.2, 0.4) == value_loss(0.4, 0.4)


def test_target_kl_ends_the_update_before_the_step_that_exceeds_it(fresh):
    (stepped, train), stopped, columns = fresh, make_model(), make_batch()
    columns["actions"], columns["values"], _, columns["neglogpacs"] = stopped.step(columns["obs"])
    taken = 0
    while train(0.003, columns)[3] <= 1.5 * 0.001:
        taken, before_too_far = taken + 1, flat_weights(stepped)

    trainer(stopped)(0.003, columns, target_kl=0.001, minibatches=np.tile(np.arange(32), (50, 1)))

    assert 1 < taken < 50
    assert stopped.agent.optimizer.steps == taken
    np.testing.assert_allclose(flat_weights(stopped), before_too_far, atol=1e-6)


def test_constant_advantages_and_a_minibatch_of_one_stay_finite(fresh):
    (model, train), columns = fresh, make_batch()
    train(0.01, {**columns, "returns": columns["values"] + 1})
    train(0.01, {name: column[:1] for name, column in columns.items()})
    assert np.isfinite(flat_weights(model)).all()


def test_a_microbatch_size_that_does_not_divide_is_refused():
    with pytest.raises(UsageError, match="microbatch_size=5 doesn't divide the minibatch of 32"):
        make_model(microbatch_size=5)


def test_nothing_moves_a_resting_policy_even_where_changed_images_are_seen_otherwise():
    agent, columns = make_model().agent, make_batch()
    agent.augmentation = lambda obs, noise: obs + noise
    names = "obs", "actions", "returns", "values", "neglogpacs"
    batch = Batch(*(tf.constant(columns[name]) for name in names), None, noise=tf.ones((32, 3)))
    with tf.GradientTape() as tape:
        loss, terms = agent.loss(batch, agent.advantages(batch), Coefficients(0, 0.2, None, 0.01, policy_weight=0.0))
    assert terms["loss/consistency_loss"] > 0
    assert not tape.gradient(loss, agent.policy.policy_head.head.kernel).numpy().any()
