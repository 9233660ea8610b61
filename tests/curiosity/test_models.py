"""The bonuses and losses of both methods, against naive twins."""

import numpy as np
import pytest
from gymnasium import spaces

from baselines.common.misc_util import set_global_seeds
from baselines.kit import EnvSpec, tf, variables_of
from baselines.kit.curiosity import ActionRows, Disagreement, Icm
from tests.curiosity.noise import noise_ratios
from tests.shortcuts import unoptimized_graphs

SEED = tf.constant([0, 0])


def made(kind):
    """With its columns, and the features of both observations."""
    set_global_seeds(0)
    curiosity, rng = kind(EnvSpec(spaces.Box(-np.inf, np.inf, (3,)), spaces.Discrete(3))), np.random.default_rng(0)
    obs, next_obs = 1000 + 50 * rng.standard_normal((2, 200, 3), np.float32)
    curiosity.observe(next_obs)
    standard = ((x - next_obs.mean(0)) / next_obs.std(0) for x in (obs, next_obs))
    features = [curiosity.encoder(rows).numpy() for rows in standard]
    return curiosity, (obs, curiosity.actions(rng.integers(3, size=200)), next_obs), features


def test_actions_of_every_kind_become_rows_and_have_their_own_loss():
    parts = spaces.Discrete(3, start=5), spaces.Box(0, 10, (2,)), spaces.MultiBinary(1), spaces.MultiDiscrete([2, 2])
    actions = ActionRows(EnvSpec(spaces.Discrete(2), spaces.Tuple(parts)))
    rows = actions(np.float32([[2, 0.5, -7, 1, 0, 1]]))
    assert rows.tolist() == [[0, 0, 1, 0.5, -1, 1, 1, 0, 0, 1]]  # the env took -7 as its lower bound
    assert actions.losses(rows, tf.zeros((1, 10))).numpy() == pytest.approx(np.log(3) + 1.25 + 3 * np.log(2))
    assert ActionRows(EnvSpec(spaces.Discrete(2), parts[0]))(np.array([1])).tolist() == [[0, 1, 0]]


@unoptimized_graphs()
def test_icm_pays_the_forward_error_and_only_the_inverse_model_trains_the_encoder():
    icm, columns, (before, after) = made(Icm)
    errors = np.square(icm.forward_models[0](np.hstack([before, columns[1]])) - after).mean(1)
    np.testing.assert_allclose(icm.errors(*columns), errors, rtol=2e-3)
    logits = icm.inverse_model(np.hstack([before, after])).numpy()
    inverse = np.mean(np.logaddexp.reduce(logits, axis=1) - (logits * columns[1]).sum(1))
    with tf.GradientTape(persistent=True) as tape:
        loss, metrics = icm.loss(SEED, *columns)
    assert loss.numpy() == pytest.approx(0.8 * inverse + 0.2 * errors.mean(), rel=2e-3)
    encoder = variables_of(icm.encoder)
    assert all(gradient is None for gradient in tape.gradient(metrics["loss/forward_loss"], encoder))
    assert all(np.any(gradient) for gradient in tape.gradient(loss, icm.optimizer.variables))
    assert set(map(id, encoder)) < set(map(id, icm.optimizer.variables))


@unoptimized_graphs()
def test_disagreement_pays_the_variance_of_five_models_which_each_skip_a_fifth_of_the_errors(monkeypatch):
    ensemble, columns, (before, _) = made(Disagreement)
    predictions = np.array([model(np.hstack([before, columns[1]])) for model in ensemble.forward_models])
    assert len(predictions) == 5 and predictions.var(0).min() > 0
    np.testing.assert_allclose(ensemble.errors(*columns), predictions.var(0).mean(1), rtol=2e-3)
    assert not set(map(id, variables_of(ensemble.encoder))) & set(map(id, ensemble.optimizer.variables))

    errors = tf.Variable(tf.ones(predictions.shape))
    monkeypatch.setattr(ensemble, "forward_errors", lambda *_: errors)
    with tf.GradientTape(persistent=True) as tape:
        losses = [ensemble.loss(seed, *columns)[0] for seed in (SEED, SEED + 1)]
    first, second = (tape.gradient(loss, errors).numpy() == 0 for loss in losses)
    np.testing.assert_allclose(first.mean(axis=(1, 2)), 0.2, atol=0.02)
    np.testing.assert_allclose([(first[0] & first[1]).mean(), (first & second).mean()], 0.04, atol=0.01)


def test_noise_keeps_the_forward_error_high_but_not_the_disagreement():
    ratios = noise_ratios(0, steps=300)
    assert ratios["error_ratio"] > 10 and ratios["disagreement_left"] < 0.2
