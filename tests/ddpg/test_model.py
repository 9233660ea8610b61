"""Gradient steps against a float64 twin, and what the model does with noise."""

import numpy as np
import pytest
from gymnasium import spaces

from baselines import ddpg, kit
from baselines.kit import tf
from tests.envs import LampAndSwitch, Noise
from tests.off_policy import (
    check_targets_moved,
    first_gradient,
    forward,
    make_batches,
    make_model,
    numerical_gradient,
    weights_of,
)

PLAIN = {
    "noise_type": "none",
    "normalize_observations": False,
    "normalize_returns": False,
    "popart": False,
    "critic_l2_reg": 0,
    "clip_norm": None,
    "tau": 0.25,
}
VECTORS = spaces.Box(-9, 9, (3,))


def fresh_model(observations=VECTORS, network="mlp", options=None, **settings):
    env = Noise(observations, spaces.Box(-2, 2, (2,)))
    return ddpg.learn(network, env, 0, 0, preset=False, **PLAIN | settings | (options or {}))


def with_return_moments(mean, variance, count, **settings):
    model = make_model(ddpg.learn, **PLAIN | settings | {"normalize_returns": True})
    for index, value in enumerate((mean, variance, count)):
        model.weights[f"return_scale.{index}"].assign(value)
    return model


def actor_value(weights, obs, prefix=""):
    actions = np.tanh(forward(weights, f"{prefix}actor", obs))
    return forward(weights, f"{prefix}critic", obs, actions)[:, 0]


def first_of(batches, index=0):
    return kit.Transitions(*(part[index] for part in batches[:5]))


def update(model, batch, actor_lr, critic_lr):
    tensors = kit.Transitions(*map(tf.constant, batch[:5]))
    losses = model.agent.update(tensors, model.agent.observation_statistics(), actor_lr, critic_lr)
    return [losses["actor_loss"], losses["critic_loss"]]


def check_step(model, batches, before, actor_loss, critic_loss, clip=lambda gradient, network: gradient):
    losses = update(model, first_of(batches), 0.01, 0.03)
    np.testing.assert_allclose(losses, [actor_loss(before), critic_loss(before)], rtol=1e-5)
    after = weights_of(model)
    for network, loss, lr in (("actor", actor_loss, 0.01), ("critic", critic_loss, 0.03)):
        gradient = clip(np.array(numerical_gradient(loss, before, network)), network)
        np.testing.assert_allclose(first_gradient(model, f"{network}_optimizer"), gradient, rtol=1e-3, atol=1e-5)
        # Adam's first step has the length of the learning rate.
        np.testing.assert_allclose(abs(after[f"{network}.0"] - before[f"{network}.0"]), lr, rtol=1e-2)


@pytest.mark.parametrize(("l2", "limit", "standardizes"), [(0, None, False), (0.3, 0.4, True)])
def test_a_gradient_step(l2, limit, standardizes):
    settings = {"critic_l2_reg": l2, "clip_norm": limit, "normalize_observations": standardizes}
    model, batches = make_model(ddpg.learn, **PLAIN | settings), make_batches()
    before, batch = weights_of(model), first_of(batches)
    obs, next_obs = batch.obs, batch.next_obs
    if standardizes:  # the last deviation is raised to 0.1, which leads to clipping
        model.observation_moments.set_state({"mean": [1, -1, 0], "var": [4, 1, 1e-4], "count": 9})
        obs, next_obs = (np.clip((x - [1, -1, 0]) / [2, 1, 0.1], -5, 5) for x in (obs, next_obs))
    targets = batch.returns + batch.discounts * actor_value(before, next_obs, "target_")
    norms = []

    def critic_loss(weights):
        errors = forward(weights, "critic", obs, batch.actions)[:, 0] - targets
        return np.mean(errors**2) + l2 / 2 * np.sum(weights["critic.0"] ** 2)

    def clip(gradient, network):
        parts = np.split(gradient, np.cumsum([before[f"{network}.{i}"].size for i in range(3)]))
        norms.extend(map(np.linalg.norm, parts))
        return np.concatenate([part * min(1, (limit or np.inf) / np.linalg.norm(part)) for part in parts])

    check_step(model, batches, before, lambda weights: -actor_value(weights, obs).mean(), critic_loss, clip)
    check_targets_moved(before, weights_of(model), 0.25)
    assert min(norms) < 0.4 < max(norms)


def test_without_popart_the_return_statistics_update_and_the_critic_is_fitted_in_their_units():
    model, batches = with_return_moments(mean=3, variance=4, count=16), make_batches()
    before, batch = weights_of(model), first_of(batches)
    targets = batch.returns + batch.discounts * (3 + 2 * actor_value(before, batch.next_obs, "target_"))
    pooled = np.concatenate([[1, 5] * 8, targets])
    mean, std = pooled.mean(), pooled.std()

    def critic_loss(weights):
        return np.mean((forward(weights, "critic", batch.obs, batch.actions)[:, 0] - (targets - mean) / std) ** 2)

    check_step(model, batches, before, lambda w: -(mean + std * actor_value(w, batch.obs)).mean(), critic_loss)
    np.testing.assert_allclose([weights_of(model)[f"return_scale.{i}"] for i in range(3)], [mean, std**2, 32], 1e-5)


def test_popart_leaves_the_values_of_the_critic_and_its_target_unchanged():
    model, batches = with_return_moments(mean=3, variance=4, count=16, popart=True, tau=0), make_batches(count=3)

    def values():
        weights, batch = weights_of(model), first_of(batches)
        outputs = [forward(weights, name, batch.obs, batch.actions) for name in ("critic", "target_critic")]
        return weights["return_scale.0"] + weights["return_scale.1"] ** 0.5 * np.array(outputs)

    before = values()
    for index in range(3):
        update(model, first_of(batches._replace(returns=50 + 20 * batches.returns), index), 0.0, 0.0)
    assert weights_of(model)["return_scale.0"] > 30 and weights_of(model)["return_scale.1"] > 400
    np.testing.assert_allclose(values(), before, atol=1e-4)


def test_step_is_noisy_and_unscaled_and_predict_is_neither():
    model, obs = fresh_model(noise_type="normal_0.06, ou_0.08"), np.zeros((4000, 3))
    model.weights["actor.5"].assign(np.arctanh([0.5, 0.5]))
    actions, values, *rest = model.step(obs)
    assert (actions.mean(), actions.std()) == pytest.approx((0.5, 0.1), abs=0.005) and rest == [None, None]
    assert np.array_equal(values, model.value(obs)[:, None])
    assert model.step(obs[0], False, False)[:2] == (pytest.approx(np.full((1, 2), 0.5)), None)
    assert np.unique([model.predict(obs[0])[0] for _ in range(100)]) == pytest.approx([1.0])
    assert model.predict(obs, deterministic=False)[0].std() == pytest.approx(0.2, abs=0.01)


def test_parameter_noise_spares_layer_norms_and_statistics_in_numpy_and_in_the_graph():
    options = {"num_layers": 1, "num_hidden": 50, "layer_norm": True}
    model = fresh_model(options=options, noise_type="adaptive-param_0.3", normalize_observations=True)
    policy, obs = model.policy, make_batches().obs[0]
    offset = policy.draw_offset(np.random.default_rng(0))
    statistics, dense, norm, head = np.split(offset, np.cumsum([6, 200, 100]))
    assert not statistics.any() and not norm.any() and dense.all() and head.all()
    assert np.concatenate([dense, head]).std() == pytest.approx(0.3, rel=0.1)

    in_numpy, in_graph = policy.perturbed_outputs(obs, offset), policy.perturbed(obs, offset)
    for index, part in {
        0: dense[:150].reshape(3, 50),
        1: dense[150:],
        4: head[:100].reshape(50, 2),
        5: head[100:],
    }.items():
        model.weights[f"actor.{index}"].assign_add(part)
    assert policy.mirror is not None
    np.testing.assert_allclose([in_numpy, in_graph], [policy.graph_outputs(obs)] * 2, atol=1e-4)


def test_the_adaptation_measures_the_actions_change_and_steers_it_to_the_target():
    model, obs = fresh_model(options={"num_layers": 0}, noise_type="adaptive-param_0.2"), np.zeros((5, 3), "f")
    bias_noise = 0.2 * np.random.default_rng(0).standard_normal(8, np.float32)[6:]
    rng = np.random.default_rng(0)
    assert model.adapt_parameter_noise(obs, rng, kit.Communicator()) == pytest.approx(
        np.sqrt(np.mean(np.tanh(bias_noise) ** 2))
    )
    distances = [model.adapt_parameter_noise(obs + 5, rng, kit.Communicator()) for _ in range(800)]
    assert np.median(distances[:20]) > 0.5 and np.median(distances[400:]) == pytest.approx(0.2, abs=0.03)


def test_pixels_are_never_standardised():
    assert fresh_model(spaces.Box(0, 255, (4, 4, 1), np.uint8), normalize_observations=True).observation_scale is None
    agent = fresh_model(LampAndSwitch.observation_space, normalize_observations=True).agent
    rows = np.float32([[255] * 64 + [switch] for switch in (10, 14) * 5000])
    agent.observe([rows], kit.Communicator())
    agent.observation_scale.adopt(*agent.observation_statistics())
    np.testing.assert_allclose(agent.standardized(rows[:2]), [[255] * 64 + [-1], [255] * 64 + [1]], atol=1e-3)
