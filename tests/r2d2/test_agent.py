"""The gradient step against a float64 twin, and the ways of acting against each other."""

from operator import itemgetter

import numpy as np
import pytest
from gymnasium import spaces

from baselines import r2d2
from baselines._export.checking import Check
from baselines._export.signature import ACTION, MASK, NEXT_STATE, STATE, Signature
from baselines.kit import SequenceShape, compile_function
from tests.envs import Noise
from tests.off_policy import first_gradient, numerical_gradient, weights_of
from tests.r2d2.test_sequences import GAMMA, Streams

BURN_IN, UNITS = 2, 2


def make_model():
    """Every weight is random, the target network's too."""
    env = Noise(spaces.Box(-9, 9, (2,)), spaces.Discrete(3, start=4))
    settings = {"nlstm": UNITS, "hiddens": [], "dueling": True, "burn_in": BURN_IN, "priority_eta": 0.7}
    settings |= {"target_update_period": 2, "adam_epsilon": 1e-3, "max_grad_norm": None}
    model = r2d2.learn(
        env=env, total_timesteps=0, preset=False, mask_actions=True, num_layers=1, num_hidden=2, **settings
    )
    rng = np.random.default_rng(0)
    for variable in model.weights.values():
        variable.assign(rng.standard_normal(tuple(variable.shape)))
    model.policy.refresh()
    return model


@pytest.fixture(scope="module")
def model():
    return make_model()


def h(x):
    return np.sign(x) * (np.sqrt(abs(x) + 1) - 1) + 1e-3 * x


def inverse_h(z):
    return np.sign(z) * (((np.sqrt(1 + 4e-3 * (abs(z) + 1.001)) - 1) / 2e-3) ** 2 - 1)


def naive_step(weights, prefix, inputs, previous_actions, memory):
    def dense(name, x):
        return x @ weights[f"{prefix}{name}.0"] + weights[f"{prefix}{name}.1"]

    kernel, recurrent, bias = (weights[f"{prefix}lstm.{i}"] for i in range(3))
    fed = np.hstack([np.tanh(dense("torso", inputs)), previous_actions[:, None] == np.arange(3)])
    gates = fed @ kernel + memory[:, UNITS:] @ recurrent + bias
    admit, keep, emit = np.split(1 / (1 + np.exp(-gates[:, : 3 * UNITS])), 3, axis=1)
    cell = keep * memory[:, :UNITS] + admit * np.tanh(gates[:, 3 * UNITS :])
    output = emit * np.tanh(cell)
    advantages = dense("action_value", output)
    return dense("state_value", output) + advantages - advantages.mean(1, keepdims=True), np.hstack([cell, output])


def naive_q_values(batch, prefix, burn_in_weights, weights):
    memory, rows = batch.memories, []
    for time, (inputs, previous, starts) in enumerate(
        zip(batch.obs, batch.previous_actions, batch.starts, strict=True)
    ):
        used = burn_in_weights if time < BURN_IN else weights
        q_values, memory = naive_step(used, prefix, inputs, previous, memory * ~starts[:, None])
        rows.append(q_values)
    return np.array(rows[BURN_IN:])


def test_a_gradient_step_equals_the_twins_and_the_target_is_copied_when_due():
    model, rng = make_model(), np.random.default_rng(1)
    streams = Streams(SequenceShape(BURN_IN, 3, 2, 2), spare=8)
    streams.advance(30)
    stack = streams.replay.sequences(np.array([list(streams.drawable().values())]), GAMMA)
    stack = stack._replace(
        memories=np.concatenate([stack.memories, -stack.memories], -1)[..., :4],
        obs=stack.obs / np.float32(128) - 1,
        mask=stack.mask | (np.arange(3) == 1),
    )
    batch, before = type(stack)(*(part[0] for part in stack[:-1])), weights_of(model)
    importance = rng.random(len(batch.memories), "f4")
    assert batch.starts[1].any() and batch.memories.any() and not batch.is_real.all()

    online, target = (naive_q_values(batch, prefix, before, before) for prefix in ("", "target_"))
    targets = np.zeros(batch.actions.shape)
    for time, index in np.ndindex(targets.shape):
        row = batch.bootstraps[time, index]
        best = np.where(batch.mask[row, index], online[row + 1, index], -np.inf).argmax()
        value = inverse_h(target[row + 1, index, best])
        targets[time, index] = h(batch.returns[time, index] + batch.discounts[time, index] * value)

    def errors(weights):
        taken = np.take_along_axis(naive_q_values(batch, "", before, weights)[:3], batch.actions[..., None], 2)
        return np.ma.array(targets - taken[..., 0], mask=~batch.is_real)

    def loss(weights):
        return (importance * errors(weights) ** 2 / 2).mean()

    update = compile_function(lambda *data: itemgetter("loss", "priorities")(model.update(*data, 0.01)), xla=False)
    (found, priorities), sizes = update(batch, importance), abs(errors(before))
    assert found == pytest.approx(loss(before), rel=1e-5)
    np.testing.assert_allclose(priorities, 0.7 * sizes.max(0) + 0.3 * sizes.mean(0), atol=1e-5)
    expected = numerical_gradient(loss, before, ("torso", "action_value", "state_value", "lstm"))
    np.testing.assert_allclose(first_gradient(model, "optimizer"), expected, atol=1e-5)

    of_target = [name for name in before if name.startswith("target_")]
    assert all(np.array_equal(weights_of(model)[name], before[name]) for name in of_target)
    update(batch, importance)
    after = weights_of(model)
    assert all(np.array_equal(after[name], after[name.removeprefix("target_")]) for name in of_target)


def test_predict_step_value_inspect_and_evaluation_carry_the_same_state(model):
    rng, weights, act = np.random.default_rng(2), weights_of(model), model.actor()
    memory, previous, state = np.zeros((20, 2 * UNITS)), np.full(20, -1), model.initial_state
    assert model.policy.mirror is not None  # so evaluation acts in NumPy
    for _ in range(5):
        obs, done = rng.standard_normal((20, 2), "f4"), rng.random(20) < 0.3
        masks = rng.permuted(np.tile([0, 1, 1], (20, 1)), axis=1)
        q_values, memory = naive_step(weights, "", obs, np.where(done, -1, previous), memory * ~done[:, None])
        seen = model.inspect(obs, state=state, done=done, action_mask=masks)
        np.testing.assert_allclose(seen.q_values, inverse_h(q_values), atol=1e-4)
        q_values = np.where(masks, q_values, -np.inf)
        previous, keywords = q_values.argmax(1), {"S": state, "M": done, "action_mask": masks}

        np.testing.assert_allclose(model.value(obs, **keywords), inverse_h(q_values.max(1)), atol=1e-4)
        actions, state = model.predict(obs, state=state, done=done, action_mask=masks)
        assert np.array_equal(actions, previous + 4)
        np.testing.assert_allclose(state, np.hstack([memory, np.eye(3)[previous]]), atol=1e-5)
        np.testing.assert_equal(model.step(obs, **keywords), (actions, None, state, None))
        assert np.array_equal(act(obs, done, [{"action_mask": mask} for mask in masks]), actions)


def test_the_state_holds_a_random_action_too(model, monkeypatch):
    monkeypatch.setattr(model.policy, "epsilon", 1.0)
    actions, state = model.predict(np.zeros((40, 2)), action_mask=[1, 0, 1], deterministic=False)
    assert set(actions.tolist()) == {4, 6} and np.array_equal(state[:, -3:], np.eye(3)[actions - 4])


def test_an_export_may_break_a_tie_the_other_way_and_remember_that():
    model = make_model()
    for weight in model.online.action_value.weights:
        weight.assign(np.zeros(weight.shape))
    policy = model.policy

    def last_allowed(inputs):
        actions = 2 - inputs[MASK][:, ::-1].argmax(1)
        memory = policy.forward(inputs["observation"], inputs[STATE])[1]
        return {ACTION: actions + 4, NEXT_STATE: policy.remember(memory, actions).numpy()}

    assert "tied" in Check(model, Signature(model.spec, policy.state_width)).passed_by(last_allowed)
