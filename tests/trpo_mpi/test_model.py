"""The update against float64 NumPy, in which a policy is a function of its flat weights."""

from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium import spaces

from baselines.common.cg import cg
from baselines.kit import AdvantageBatch, compile_function, flatten, tf
from baselines.trpo_mpi.trust_region import backtrack, conjugate_gradient
from tests.rank_pair import run_on_two_ranks
from tests.shortcuts import unoptimized_graphs
from tests.support import flat_weights, read_rows
from tests.trpo_mpi.updates import BOX, make_batch, make_model, updater, whole_batch

both_kinds = pytest.mark.parametrize("space", [spaces.Discrete(3), BOX], ids=["categorical", "gaussian"])


def weights_of(model):
    return flatten(model.policy_variables).numpy().astype(np.float64)


def parameters(theta, obs, space):
    """Log-probabilities, or means and then log-deviations."""
    width = 2 if space is BOX else 3
    w1, b1, w2, b2, logstd = np.split(theta, np.cumsum([12, 4, 4 * width, width]))
    outputs = np.tanh(obs @ w1.reshape(3, 4) + b1) @ w2.reshape(4, width) + b2
    if space is BOX:
        return np.hstack([outputs, np.tile(logstd, (len(obs), 1))])
    return outputs - np.log(np.exp(outputs).sum(1, keepdims=True))


def jacobian(function, theta):
    return np.stack([(function(theta + d) - function(theta - d)) / 2e-6 for d in 1e-6 * np.eye(len(theta))], -1)


def fisher_matrix(theta, obs, space):
    """By its definition as the covariance of the score, not as a Hessian."""
    p, slopes = parameters(theta, obs, space), jacobian(lambda t: parameters(t, obs, space), theta)
    scales = np.hstack([np.exp(-2 * p[:, 2:]), np.full((len(p), 2), 2)]) if space is BOX else np.exp(p)
    return np.einsum("nki,nk,nkj->ij", slopes, scales, slopes) / len(obs)


def mean_kl(old, new, obs, space):
    p, q = parameters(old, obs, space), parameters(new, obs, space)
    if space is not BOX:
        return (np.exp(p) * (p - q)).sum(1).mean()
    spread = (np.exp(2 * p[:, 2:]) + (p[:, :2] - q[:, :2]) ** 2) / (2 * np.exp(2 * q[:, 2:]))
    return (q[:, 2:] - p[:, 2:] + spread - 0.5).sum(1).mean()


def objective(theta, old, batch, space, ent_coef=0.0):
    def logp_and_entropy(weights):
        p = parameters(weights, batch.obs, space)
        if space is not BOX:
            return p[np.arange(len(p)), batch.samples], -(np.exp(p) * p).sum(1)
        logp = (-0.5 * ((batch.samples - p[:, :2]) / np.exp(p[:, 2:])) ** 2 - p[:, 2:]).sum(1)
        return logp, (p[:, 2:] + 0.5 * np.log(2 * np.pi * np.e)).sum(1)

    logp, entropy = logp_and_entropy(theta)
    return np.mean(np.exp(logp - logp_and_entropy(old)[0]) * batch.advantages) + ent_coef * entropy.mean()


@both_kinds
def test_the_fisher_product_equals_the_explicit_matrix(space):
    model, obs = make_model(space), make_batch(space).obs
    theta, product = weights_of(model), compile_function(model.fisher_product, xla=False)
    columns = [product(obs, unit) for unit in np.eye(len(theta), dtype=np.float32)]
    np.testing.assert_allclose(columns, fisher_matrix(theta, obs, space) + 0.1 * np.eye(len(theta)), atol=1e-5)


@both_kinds
@unoptimized_graphs()
def test_a_step_is_the_scaled_natural_gradient(space):
    model, batch = make_model(space, ent_coef=0.1, max_kl=1e-3), make_batch(space)
    old = weights_of(model)
    gradient = jacobian(lambda theta: objective(theta, old, batch, space, 0.1), old)
    fisher = fisher_matrix(old, batch.obs[::5], space) + 0.1 * np.eye(len(old))
    x = cg(lambda v: fisher @ v, gradient, cg_iters=4)
    step = x * np.sqrt(2e-3 / (x @ fisher @ x))
    while mean_kl(old, old + step, batch.obs, space) > 1.5e-3:
        step /= 2

    gains, _ = updater(model)(batch._replace(advantages=3 * batch.advantages + 2))

    new = weights_of(model)
    np.testing.assert_allclose(new - old, step, atol=1e-5)
    assert gains.optimgain == pytest.approx(objective(new, old, batch, space, 0.1), abs=1e-5)
    assert (gains.entloss, gains.surrgain) == pytest.approx((0.1 * gains.entropy, gains.optimgain - gains.entloss))


@both_kinds
def test_no_step_leaves_the_trust_region_or_lowers_the_objective(space):
    # With little damping, a Fisher matrix from 12 rows proposes steps that are far too long.
    model, shares = make_model(space, max_kl=0.05, cg_damping=1e-4, cg_iters=20), []
    update = updater(model)
    for seed in range(30):
        old, batch = weights_of(model), make_batch(space, seed)
        gains, _ = update(batch)
        kl = mean_kl(old, weights_of(model), batch.obs, space)
        assert gains.meankl == pytest.approx(kl, abs=1e-5)
        assert objective(weights_of(model), old, batch, space) >= -1e-6
        shares.append(kl / 0.05)
    assert 1 < max(shares) <= 1.5


@both_kinds
def test_inspect_gives_the_policy_and_the_value_of_the_weights(space):
    model, batch = make_model(space), make_batch(space)
    found, expected = model.inspect(batch.obs), parameters(weights_of(model), batch.obs, space)
    logged = np.hstack([found.mean, np.log(found.std)]) if space is BOX else np.log(found.probabilities)
    np.testing.assert_allclose(logged, expected, atol=1e-5)
    w1, b1, w2, b2 = (variable.numpy() for variable in model.optimizer.variables)
    np.testing.assert_allclose(found.value, (np.tanh(batch.obs @ w1 + b1) @ w2 + b2)[:, 0], atol=1e-5)


@unoptimized_graphs()
def test_a_failed_search_restores_the_weights():
    model, batch = make_model(max_kl=1e12), make_batch()  # even the shortest try overflows
    before = weights_of(model)
    gains, _ = updater(model)(batch)
    assert np.array_equal(weights_of(model), before)
    assert (gains.meankl, gains.surrgain) == pytest.approx((0, 0), abs=1e-6)


def test_constant_advantages_give_no_policy_step_but_a_value_fit():
    model, batch = make_model(cg_damping=0.0), make_batch()
    before, errors = weights_of(model), model.value(batch.obs) - batch.returns
    gains = model.agent.step_policy(batch._replace(advantages=np.ones(60, np.float32)), may_move=True)
    model.agent.fit_values(batch, whole_batch(batch))
    assert np.array_equal(weights_of(model), before) and np.isfinite(gains).all()
    assert np.mean((model.value(batch.obs) - batch.returns) ** 2) < np.mean(errors**2)
    assert model.optimizer.get_state()["steps"] == 3


@pytest.mark.parametrize(("longest", "expected"), [(1, 1), (0.3, 0.25), (2**-9, 2**-9), (2**-10, 0)])
def test_the_search_halves_the_step_for_ten_tries(longest, expected):
    fraction, metrics = backtrack(lambda f: (f <= longest, 10 * f), tf.constant(-1.0), tf.constant(True))
    assert (float(fraction), float(metrics)) == (expected, 10 * expected or -1)


def test_conjugate_gradient_stops_once_it_has_the_answer():
    scales, products = tf.constant([1.0, 4.0, 4.0]), []
    x, curvature = conjugate_gradient(lambda v: products.append(v) or scales * v, tf.constant([1.0, 2.0, 0.0]), 10)
    assert (*x.numpy(), float(curvature), len(products)) == pytest.approx((1, 0.5, 0, 2, 2))


@unoptimized_graphs()
def test_two_ranks_match_one_and_need_no_episode_on_both():
    run_on_two_ranks("tests.trpo_mpi.updates")  # the contract suite runs ranks with XLA
    first, second = (dict(np.load(f"{rank}.npz")) for rank in (0, 1))
    np.testing.assert_equal(first, second)

    alone = make_model()
    gains, value_loss = updater(alone)(make_batch())
    assert gains.meankl > 0
    np.testing.assert_allclose(first["halves"], flat_weights(alone), atol=1e-5)
    np.testing.assert_allclose(first["metrics"], [*gains, value_loss], atol=1e-5)
    keys = "TimestepsSoFar", "EpisodesSoFar", "EpRewMean"
    rows = [[float(row[key]) for key in keys] for row in read_rows("uneven/progress.csv")]
    assert rows == [[42, 3, 7], [84, 6, 7], [126, 9, 7]]
    assert first["mean"] == pytest.approx([(3 + 31) / 2], abs=0.01)  # of 0 to 6 on one rank, 0 to 62 on the other


def test_every_fifth_row_covers_all_of_five_envs():
    zeros, envs = np.zeros((10, 5), np.float32), np.tile(np.arange(5), (10, 1))
    rollout = SimpleNamespace(obs=envs, samples=envs, rewards=zeros, values=zeros, next_values=zeros, dones=zeros > 0)
    assert AdvantageBatch.of(rollout, 1, 1).obs[::5].tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]
