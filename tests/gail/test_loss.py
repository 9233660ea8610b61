import math

import numpy as np
import pytest
from gymnasium import spaces

from baselines.gail import losses
from baselines.gail.adversary import Adversary, TransitionClassifier
from baselines.kit import tf
from tests.envs import Noise


def logits(*chances):
    return np.float32([math.log(chance / (1 - chance)) for chance in chances])


def test_classification_losses():
    own, expert = losses.classification_losses(logits(0.2, 0.5), logits(0.9, 0.6))
    assert [float(own), float(expert)] == pytest.approx([-math.log(0.8 * 0.5) / 2, -math.log(0.9 * 0.6) / 2])


def test_entropy():
    expected = (math.log(2) - 0.2 * math.log(0.2) - 0.8 * math.log(0.8)) / 2
    assert float(losses.mean_entropy(logits(0.5, 0.2))) == pytest.approx(expected)


@pytest.mark.parametrize(("beta", "rest"), [(None, -0.5 * math.log(0.8 * 0.5 / 0.1)), (0.1, -0.1), (9, -math.log(2))])
def test_pugail_floors_the_mean(beta, rest):
    loss = losses.pugail_loss(logits(0.2, 0.5), logits(0.9), 0.5, beta)
    assert float(loss) == pytest.approx(-0.5 * math.log(0.9) + rest)


def test_the_gradient_penalty_takes_each_pairs_slope_between_its_ends():
    own, expert = tf.constant([[0.0, 0.0], [2.0, 0.0]]), tf.constant([[12.0, 16.0], [0.0, 0.0]])
    penalty = losses.gradient_penalty(lambda x: tf.reduce_sum(x * x, 1) / 2, own, expert, tf.constant([0.25, 1.0]))
    assert float(penalty) == pytest.approx(((5 - 1) ** 2 + (0 - 1) ** 2) / 2, abs=1e-3)  # at (3, 4) and at 0


@pytest.mark.parametrize(("balance", "expected"), [(0, -math.log(0.2)), (1, math.log(0.8)), (0.5, math.log(4) / 2)])
def test_balanced_reward(balance, expected):
    assert losses.balanced_reward(logits(0.8), balance) == pytest.approx([expected])


def test_fairl_reward():
    assert losses.fairl_reward(np.float32([-1, 2, 500])) == pytest.approx(
        [1 / math.e, -2 * math.e**2, -500 * math.e**20]
    )


@pytest.fixture(scope="module")
def classifier():
    return TransitionClassifier(Noise(spaces.Box(-9, 9, (2,)), spaces.Box(-1, 1, (1,))), 5, entcoeff=0.3)


def twin_logits(weights, pairs):
    w1, b1, w2, b2, w3, b3 = weights
    return (np.tanh(np.tanh(pairs @ w1 + b1) @ w2 + b2) @ w3 + b3)[:, 0]


def test_get_reward_standardises_the_observation_and_clips_the_action(classifier):
    classifier.obs_rms.set_state({"mean": [1, 2], "var": [4, 0.25], "count": 9})
    logit = twin_logits(classifier.network.get_weights(), np.array([[1, 20, 1]]))
    assert classifier.get_reward([3, 12], [7]) == pytest.approx(-np.log(1 - 1 / (1 + np.exp(-logit)))[None], rel=1e-4)


def test_discrete_actions_are_one_hot():
    classifier = TransitionClassifier(Noise(spaces.Box(-9, 9, (1,)), spaces.Discrete(3, start=4)), 2)
    assert classifier.pairs(np.zeros((1, 1)), np.array([1])).tolist() == [[0, 0, 1, 0]]
    assert classifier.get_reward([[0], [0]], [4, 6]).shape == (2, 1)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"reward_balance": 0.5}, [-2, 0, 2]),
        ({"reward_balance": 0.5, "reward_clip": 1}, [-1, 0, 1]),
        ({"reward": "fairl"}, [4 * math.e**-4, 0, -10]),
    ],
)
def test_the_options_choose_the_reward(classifier, monkeypatch, settings, expected):
    monkeypatch.setattr(classifier, "judge", lambda obs, samples: np.float32([-4, 0, 4]))
    training = Adversary(classifier, **settings)
    assert training.rewards(np.zeros((3, 2)), np.zeros((3, 1))) == pytest.approx(expected)


@pytest.mark.parametrize("settings", [{}, {"pugail_prior": 0.9, "pugail_beta": 0, "gradient_penalty": 2}])
def test_a_step_follows_the_gradient_of_the_whole_loss(classifier, settings):
    rng = np.random.default_rng(0)
    weights = [rng.standard_normal(w.shape) for w in classifier.network.get_weights()]
    classifier.network.set_weights(weights)
    (own, expert), shares = rng.standard_normal((2, 6, 3), np.float32), rng.random(6, np.float32)

    def loss(weights):
        of_own, of_expert = (1 / (1 + np.exp(-twin_logits(weights, pairs))) for pairs in (own, expert))
        both = np.concatenate([of_own, of_expert])
        bonus = 0.3 * np.mean(both * np.log(both) + (1 - both) * np.log(1 - both))
        if not settings:
            return -np.log(1 - of_own).mean() - np.log(of_expert).mean() + bonus
        between = np.float64(shares[:, None] * expert + (1 - shares[:, None]) * own)
        slopes = [twin_logits(weights, between + d) - twin_logits(weights, between - d) for d in np.eye(3) * 1e-4]
        rest = max(0, -np.log(1 - of_own).mean() + 0.9 * np.log(1 - of_expert).mean())
        return (
            -0.9 * np.log(of_expert).mean()
            + rest
            + bonus
            + 2 * np.mean((np.linalg.norm(slopes, axis=0) / 2e-4 - 1) ** 2)
        )

    training = Adversary(classifier, **settings)
    assert float(training.update(*map(tf.constant, (own, expert, shares)), lr=0.0)["total_loss"]) == pytest.approx(
        loss(weights), rel=1e-4
    )
    direction = [rng.standard_normal(w.shape) for w in weights]
    up, down = (loss([w + size * d for w, d in zip(weights, direction, strict=True)]) for size in (1e-5, -1e-5))
    gradient = 10 * training.get_state()["optimizer"]["mean"]
    assert gradient @ np.concatenate([d.ravel() for d in direction]) == pytest.approx((up - down) / 2e-5, rel=1e-3)
