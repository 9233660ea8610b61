"""Whole gradient steps against a float64 twin, whose gradients are numerical."""

import numpy as np
import pytest
from gymnasium import spaces

from baselines import kit, mpo
from baselines.kit import tf
from tests import off_policy as twin
from tests.envs import Noise

EPSILON, EPSILON_POLICY, EPSILON_STD, EPSILON_PENALTY, SAMPLES = 0.1, 0.02, 0.003, 0.05, 3


def make_model(is_box=True, **keywords):
    """Every network, targets included, has weights of its own."""
    env = Noise(spaces.Box(-9, 9, (3,)), spaces.Box(-2, 2, (2,)) if is_box else spaces.Discrete(3))
    settings = {"epsilon_policy": EPSILON_POLICY}
    if is_box:
        settings |= {"epsilon_std": EPSILON_STD, "epsilon_penalty": EPSILON_PENALTY, "num_samples": SAMPLES}
    return twin.make_model(mpo.learn, env=env, **settings | keywords)


def step(model, batches, dual_lr=0.2):
    batch = kit.Transitions(*(tf.constant(column[0]) for column in batches[:5]))
    noise = model.policy.draw_noise(np.random.default_rng(5), 16)
    metrics = model.agent.update(batch, noise, lr=0.01, dual_lr=dual_lr)
    return {name: float(value) for name, value in metrics.items()}


def softplus(x):
    return np.log1p(np.exp(x))


def normalised(x):
    return x / x.sum(-1, keepdims=True)


def gaussian(weights, network, obs):
    mean, raw_std = np.split(twin.forward(weights, network, obs), 2, axis=1)
    return mean, softplus(raw_std) + 1e-6


def gaussian_kl(mean, std, other_mean, other_std):
    return (np.log(other_std / std) + (std**2 + (mean - other_mean) ** 2) / (2 * other_std**2) - 0.5).mean(0)


def temperature_loss(temperature, epsilon, prior, values):
    return temperature * (epsilon + np.log((prior * np.exp(values / temperature)).sum(1)).mean())


def check_step(model, batches, losses, max_norm=np.inf):
    before = twin.weights_of(model)
    metrics = step(model, batches)
    after = twin.weights_of(model)
    for name, loss in losses.items():
        expected = np.array(twin.numerical_gradient(loss, before, name))
        if name != "duals":
            expected *= min(1, max_norm / np.linalg.norm(expected))
        np.testing.assert_allclose(twin.first_gradient(model, f"{name}_optimizer"), expected, atol=2e-5, rtol=1e-4)
        moved = max(np.abs(after[key] - before[key]).max() for key in before if key.startswith(name))
        assert moved == pytest.approx(0.2 if name == "duals" else 0.01, rel=1e-3)  # Adam's first step is its rate
    assert metrics["loss/critic_loss"] == pytest.approx(losses["critic"](before), rel=1e-5)
    twin.check_targets_moved(before, after, tau=0)
    return metrics


@pytest.mark.parametrize(("penalty", "max_norm"), [(EPSILON_PENALTY, None), (None, 0.5)])
def test_a_gaussian_step_follows_the_gradients_of_the_naive_losses(penalty, max_norm):
    model, batches = make_model(epsilon_penalty=penalty, max_grad_norm=max_norm), twin.make_batches()
    before, (obs, actions, returns, discounts, next_obs) = twin.weights_of(model), (c[0] for c in batches[:5])
    noise = np.random.default_rng(5).standard_normal((16, SAMPLES, 2), np.float32)

    def sampled(states):
        mean, std = gaussian(before, "target_actor", states)
        samples = [mean + std * noise[:, k] for k in range(SAMPLES)]
        return samples, np.hstack([twin.forward(before, "target_critic", states, a.clip(-1, 1)) for a in samples])

    def duals(weights):
        return [softplus(weights[f"duals.{i}"]) for i in range(4)]

    old_mean, old_std = gaussian(before, "target_actor", obs)
    (samples, values), targets = sampled(obs), returns + discounts * sampled(next_obs)[1].mean(1)
    costs = np.stack([-np.linalg.norm(a - a.clip(-1, 1), axis=1) for a in samples], axis=1)
    assert 0.2 < (costs < 0).mean() < 0.9

    def halves(weights):
        mean, std = gaussian(weights, "actor", obs)
        return (mean, old_std), (old_mean, std)

    def critic_loss(weights):
        return ((twin.forward(weights, "critic", obs, actions)[:, 0] - targets) ** 2).mean()

    def actor_loss(weights):
        temperature, *alphas, penalty_temperature = duals(before)
        shares = normalised(np.exp(values / temperature))
        shares += normalised(np.exp(costs / penalty_temperature)) if penalty else 0
        loss = 0
        for (mean, std), alpha in zip(halves(weights), alphas, strict=True):
            loss += alpha @ gaussian_kl(old_mean, old_std, mean, std)
            for share, a in zip(shares.T, samples, strict=True):
                loss += (share * (0.5 * ((a - mean) / std) ** 2 + np.log(std)).sum(1)).mean()
        return loss

    kl_mean, kl_std = (gaussian_kl(old_mean, old_std, *half) for half in halves(before))

    def dual_loss(weights):
        temperature, alpha, alpha_std, penalty_temperature = duals(weights)
        loss = temperature_loss(temperature, EPSILON, 1 / SAMPLES, values)
        loss += temperature_loss(penalty_temperature, penalty, 1 / SAMPLES, costs) if penalty else 0
        return loss + alpha @ (EPSILON_POLICY - kl_mean) + alpha_std @ (EPSILON_STD - kl_std)

    losses = {"critic": critic_loss, "actor": actor_loss, "duals": dual_loss}
    metrics = check_step(model, batches, losses, max_norm or np.inf)
    assert metrics["kl_ratio/policy"] == pytest.approx(kl_mean.mean() / EPSILON_POLICY, rel=1e-4)
    assert metrics["kl_ratio/std"] == pytest.approx(kl_std.mean() / EPSILON_STD, rel=1e-4)
    assert ("kl_ratio/penalty" in metrics) == bool(penalty)


def test_a_categorical_step_follows_the_gradients_of_the_naive_losses():
    model = make_model(is_box=False)
    batches = twin.make_batches()._replace(actions=np.arange(16, dtype=np.int32)[None] % 3)
    before, (obs, actions, returns, discounts, next_obs) = twin.weights_of(model), (c[0] for c in batches[:5])

    def probs(weights, network, states):
        return normalised(np.exp(twin.forward(weights, network, states)))

    prior, values = probs(before, "target_actor", obs), twin.forward(before, "target_critic", obs)
    next_values = probs(before, "target_actor", next_obs) * twin.forward(before, "target_critic", next_obs)
    shares = normalised(prior * np.exp(values / softplus(before["duals.0"])))

    def kl(weights):
        return (prior * np.log(prior / probs(weights, "actor", obs))).sum(1).mean()

    def critic_loss(weights):
        taken = twin.forward(weights, "critic", obs)[np.arange(16), actions]
        return ((taken - returns - discounts * next_values.sum(1)) ** 2).mean()

    def actor_loss(weights):
        fit = -(shares * np.log(probs(weights, "actor", obs))).sum(1).mean()
        return fit + softplus(before["duals.1"]) * kl(weights)

    def dual_loss(weights):
        temperature, alpha = softplus(weights["duals.0"]), softplus(weights["duals.1"])
        return temperature_loss(temperature, EPSILON, prior, values) + alpha * (EPSILON_POLICY - kl(before))

    metrics = check_step(model, batches, {"critic": critic_loss, "actor": actor_loss, "duals": dual_loss})
    assert metrics["kl_ratio/weights"] == pytest.approx((shares * np.log(shares / prior)).sum(1).mean() / EPSILON, 1e-4)


def test_targets_are_copied_at_their_interval_and_dual_variables_keep_to_their_floor():
    model = make_model(target_update_period=2, epsilon=100)
    for count in (1, 2, 3):
        before = twin.weights_of(model)
        step(model, twin.make_batches(), dual_lr=50.0)
        twin.check_targets_moved(before, twin.weights_of(model), tau=count == 2)
    assert twin.weights_of(model)["duals.0"] == -18


def test_inspect_gives_the_gaussian_in_the_envs_units_and_the_critics_values():
    model, obs = make_model(), np.float32([[1, 0, -1]])
    weights, found = twin.weights_of(model), model.inspect(obs, [[1, -2]])
    mean, std = gaussian(weights, "actor", obs)
    np.testing.assert_allclose([found.mean, found.std], [2 * mean, 2 * std], atol=1e-5)
    density = np.exp(-0.5 * (([1, -2] - 2 * mean) / (2 * std)) ** 2) / (2 * std * np.sqrt(2 * np.pi))
    np.testing.assert_allclose(found.log_prob, np.log(density).sum(1), rtol=1e-4)
    np.testing.assert_allclose(found.q_values, twin.forward(weights, "critic", obs, [[0.5, -1]]), atol=1e-5)
    np.testing.assert_allclose(found.value, twin.forward(weights, "critic", obs, mean.clip(-1, 1))[0], atol=1e-5)


def test_inspect_gives_the_softmax_over_the_allowed_actions_and_the_value_of_the_likeliest():
    model, obs = make_model(is_box=False), np.float32([[1, 0, -1]])
    logits, q_values = (twin.forward(twin.weights_of(model), name, obs)[0] for name in ("actor", "critic"))
    worst, second, best = logits.argsort()
    found = model.inspect(obs[0], worst, action_mask=np.arange(3) != best)
    expected = normalised(np.exp(logits) * (np.arange(3) != best))
    np.testing.assert_allclose([found.probabilities, found.q_values], [expected, q_values], atol=1e-5)
    assert (found.value, found.log_prob) == pytest.approx((q_values[second], np.log(expected[worst])), abs=1e-5)
