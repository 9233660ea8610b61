import numpy as np
import pytest
from gymnasium import spaces

from baselines import kit, vmpo
from baselines.common.distributions import make_pdtype
from baselines.kit import keras, tf
from baselines.kit.pop_art import PopArt
from baselines.ppo2.agent import Batch
from baselines.vmpo.agent import reweight_half, split_kl
from baselines.vmpo.selection import select
from tests import off_policy as twin
from tests.rank_pair import run_on_two_ranks
from tests.vmpo.ranks import train


def test_the_weights_and_the_temperatures_loss():
    found = select(np.float32([[1, -1, 2, 0]]), np.float32([[1, 1, 5, 5]]), kit.Communicator())
    half = reweight_half(found.top_advantages[0], 1.0, epsilon=0.01)
    np.testing.assert_allclose(np.append(half.weights, 0)[found.places[0]], [0.2689, 0, 0.7311, 0], atol=1e-4)
    assert float(half.temperature_loss) == pytest.approx(1.6301, abs=1e-4)
    assert (found.return_mean, found.return_variance) == (3, 4)


def test_pop_art_follows_the_moments_and_leaves_the_values_alone():
    head, features = keras.layers.Dense(1, bias_initializer="ones"), np.float32([[1, 2], [-3, 0.5]])
    values, pop_art, first, second = head(features).numpy(), PopArt(head), 0, 0
    for share, (mean, variance) in zip([1 / 2, 1 / 3, 0.3, 0.3], [(10, 4), (-5, 9), (100, 1), (0, 0)], strict=True):
        pop_art.observe(float(mean), float(variance), rate=0.3)
        first, second = first + share * (mean - first), second + share * (variance + mean**2 - second)
        assert (float(pop_art.mean), float(pop_art.std)) == pytest.approx((first, np.sqrt(second - first**2)), rel=1e-5)
        np.testing.assert_allclose(pop_art.unnormalized(head(features)), values, atol=1e-4)
    for variance, std in [(0.0, 1e-2), (1e14, 1e6)]:
        pop_art.observe(float(pop_art.mean), variance, rate=1.0)
        assert float(pop_art.std) == pytest.approx(std)


def test_the_kl_of_composite_actions_has_the_stds_apart():
    family = make_pdtype(spaces.Tuple([spaces.Discrete(2), spaces.Box(-1, 1, (2,))]))
    old = family.pdfromflat(np.zeros((1, 6)))
    new = family.pdfromflat([[0, np.log(4), 1, 2, np.log(2), 0]])
    assert list(map(float, split_kl(old, new))) == pytest.approx([np.log(1.25) + 2.5, np.log(2) - 3 / 8])


def test_a_gaussian_step_follows_the_gradient_of_the_naive_loss():
    """The policy has moved since it acted, so that the KL terms have a slope."""
    bounds = {"epsilon": 0.1, "epsilon_policy": 0.02, "epsilon_std": 0.003}
    model = twin.make_model(vmpo.learn, init_temperature=0.5, init_alpha=2, init_alpha_std=3, **bounds)
    agent, rng = model.agent, np.random.default_rng(1)
    obs, samples, old_mean = (rng.standard_normal((8, size), np.float32) for size in (3, 2, 2))
    returns, advantages = 5 * rng.standard_normal((2, 8), np.float32)
    selection = select(advantages[None], returns[None], kit.Communicator())
    old_log_std = np.float32([[0.3, -0.2]] * 8)
    head = agent.policy.policy_head
    old, present = head.pdfromflat(np.hstack([old_mean, old_log_std])), head.from_outputs
    head.from_outputs = lambda outputs: old if outputs is old_mean else present(outputs)
    mean, std = returns.mean() / 2, np.sqrt(returns.var() / 2 + returns.mean() ** 2 / 4)
    weights = twin.weights_of(model)
    weights |= {"value_head.0": weights["value_head.0"] / std, "value_head.1": (weights["value_head.1"] - mean) / std}
    top = np.argsort(advantages)[4:]
    scores = np.exp(advantages[top] / std / 0.5)

    def parts(w):
        hidden = np.tanh(obs @ w["policy_network.0"] + w["policy_network.1"])
        mu, sigma, old_sigma = (
            hidden @ w["policy_head.0"] + w["policy_head.1"],
            np.exp(w["policy_head.2"]),
            np.exp(old_log_std),
        )
        log_p = (-0.5 * np.square((samples - mu) / sigma) - np.log(sigma)).sum(1)
        values = (hidden @ w["value_head.0"] + w["value_head.1"])[:, 0]
        fit = -(scores / scores.sum()) @ log_p[top] + 0.5 * np.square(values - (returns - mean) / std).mean()
        of_mean = (0.5 * np.square((mu - old_mean) / old_sigma)).sum(1).mean()
        return fit, of_mean, (np.log(sigma / old_sigma) + old_sigma**2 / (2 * sigma**2) - 0.5).sum(1).mean()

    batch, rows = Batch(obs, samples, returns, None, None, None), tf.range(8)[None, None]
    agent.update(batch, old_mean, rows, tf.nest.map_structure(narrowed, selection), lr=0.01, dual_lr=0.7)
    expected = twin.numerical_gradient(lambda w: np.dot(parts(w), [1, 2, 3]), weights, "")
    np.testing.assert_allclose(twin.first_gradient(model, "optimizer"), expected, atol=1e-4, rtol=1e-3)
    kl_of_weights = (scores / scores.sum()) @ np.log(scores / scores.mean())
    slopes = np.subtract(list(bounds.values()), [kl_of_weights, *parts(weights)[1:]])
    np.testing.assert_allclose(twin.first_gradient(model, "duals_optimizer"), slopes, rtol=1e-3)
    moved = np.maximum([0.5, 2, 3] - 0.7 * np.sign(slopes), 1e-8)  # Adam's first step is its rate
    np.testing.assert_allclose(agent.duals.values, moved, rtol=1e-3)


def narrowed(array):
    return np.float32(array) if array.dtype == np.float64 else array


def test_two_ranks_take_the_steps_of_one_process_with_both_envs():
    run_on_two_ranks("tests.vmpo.ranks")
    first, second = np.load("rank0.npy"), np.load("rank1.npy")
    assert np.array_equal(first, second)
    np.testing.assert_allclose(first, train([0, 1]), atol=2e-5)
