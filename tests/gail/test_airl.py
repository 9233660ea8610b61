"""AIRL's term: the logit is f(s, a) - log π(a|s)."""

import math

import numpy as np
import pytest
from gymnasium import spaces
from scipy.stats import norm

import baselines
from baselines import gail
from baselines.gail.adversary import Adversary
from baselines.gail.likelihood import log_cdf, taken_log_probs
from baselines.kit import tf
from tests.demos.support import played
from tests.envs import Identity, Noise
from tests.gail.test_learn import SMALL, train

OBS = np.zeros((2, 1), np.float32)


def constant_model(actions, outputs, f=0.0):
    """Its policy has these logits or means everywhere, and its discriminator gives f."""
    keywords = SMALL | {"subtract_log_prob": True, "reward_balance": 0.5, "adversary_entcoeff": 0}
    model = gail.learn(env=Noise(spaces.Box(-1, 1, (1,)), actions), total_timesteps=0, **keywords)
    for layer, bias in ((model.policy_head.head, outputs), (model.reward_giver.network.layers[-1], [f])):
        layer.set_weights([np.zeros(layer.kernel.shape), np.float32(bias)])
    return model


def test_the_verdict_the_reward_and_the_loss_follow_from_the_papers_discriminator():
    """D = exp(f) / (exp(f) + π). With exp(f) = 0.6 and π = (0.2, 0.8) it is (3/4, 3/7)."""
    constant_model(spaces.Discrete(2), np.log([0.2, 0.8]), math.log(0.6)).save("model")
    model, samples = baselines.load("model"), np.array([0, 1])
    assert 2 * model.adversary.rewards(OBS, samples) == pytest.approx(np.log([3, 3 / 4]), abs=1e-5)
    assert model.reward_giver.get_reward(OBS, samples)[:, 0] == pytest.approx(-np.log([1 / 4, 4 / 7]), abs=1e-5)
    own, expert = tf.split(model.reward_giver.pairs(OBS, samples), 2)
    metrics = model.adversary.update(own, expert, tf.zeros(1), model.reward_giver.log_probs(OBS, samples), lr=0.0)
    assert float(metrics["total_loss"]) == pytest.approx(-math.log(1 / 4) - math.log(3 / 7), abs=1e-5)


def test_a_clipped_action_has_the_probability_of_the_whole_tail():
    parts = [spaces.Discrete(2, start=5), spaces.Box(np.float32([0, -np.inf]), np.float32([30, np.inf]))]
    policy = constant_model(spaces.Tuple(parts), [0, math.log(3), 0.5, 0]).policy
    samples = np.float32([[1, 0.25, 9], [0, 1, 0], [0, 4, 0], [0, -2, 0]])
    above = math.log(0.25) + norm.logsf(1, 0.5) + norm.logpdf(0)
    inside = math.log(0.75) + norm.logpdf(0.25, 0.5) + norm.logpdf(9)
    expected = [inside, above, above, math.log(0.25) + norm.logcdf(-1, 0.5) + norm.logpdf(0)]
    assert taken_log_probs(policy, np.zeros((4, 1), np.float32), samples) == pytest.approx(expected, rel=1e-5)


def test_the_tails_stay_exact_far_beyond_where_their_chance_rounds_to_zero():
    z = np.float32([-1e6, -300, -30.5, -29.5, -3, 0, 2, 50])
    assert log_cdf(z) == pytest.approx(norm.logcdf(z.astype(float)), rel=1e-7)


def test_it_imitates_and_the_discriminator_is_trained_against_the_policy_that_acted(monkeypatch):
    rewarded, trained, rewards, build = [], [], Adversary.rewards, gail.gail._adversary_batches

    def noting_rewards(self, obs, samples):
        rewarded.append(np.sort(self.classifier.log_probs(obs, samples)))
        return rewards(self, obs, samples)

    def noting_batches(*arguments):
        stacks = build(*arguments)
        trained.append(np.sort(np.split(stacks[3], 2, axis=1)[0].ravel()))
        return stacks

    monkeypatch.setattr(Adversary, "rewards", noting_rewards)
    monkeypatch.setattr(gail.gail, "_adversary_batches", noting_batches)
    env = Identity(spaces.Discrete(3))
    settings = {"g_step": 1, "d_step": 4, "d_stepsize": 0.01, "gamma": 0, "timesteps_per_batch": 128}
    model = train(env, played(env, lambda obs: obs), 4096, subtract_log_prob=True, reward_balance=0.5, **settings)
    assert model.inspect([0, 1, 2]).probabilities.diagonal().min() > 0.9
    np.testing.assert_allclose(trained, rewarded, atol=1e-5)
