import numpy as np
import pytest

from baselines.common.distributions import CategoricalPd, DiagGaussianPd
from baselines.kit import AdvantageBatch, flat_gradient, flatten, shuffled_minibatches, tf, unflatten, variables_of
from baselines.ppo1.agent import loss_terms
from tests.ppo1.updates import make_model, three_steps
from tests.rank_pair import run_on_two_ranks
from tests.support import flat_weights
from tests.trpo_mpi.updates import make_batch


def test_the_loss_terms_of_a_known_batch():
    old, new = (CategoricalPd(np.log([probabilities] * 4)) for probabilities in ([0.5, 0.5], [0.75, 0.25]))
    batch = AdvantageBatch(None, [0, 0, 1, 1], np.float32([1, -1, 1, -1]), np.float32([1, 2, 3, 6]))
    terms = loss_terms(new, tf.constant([1.0, 2, 1, 2]), old, batch, clip_range=0.2, entcoeff=0.1)
    # The ratios are 1.5, 1.5, 0.5 and 0.5. Clipping counts only where it lowers the gain.
    surrogate, entropy = (1.2 - 1.5 + 0.5 - 0.8) / 4, 0.562335
    assert [*map(float, terms.values())] == pytest.approx([-surrogate, -0.1 * entropy, 5, 0.143841, entropy], abs=1e-6)


def test_the_update_equals_plain_adam_against_a_fixed_old_policy():
    model, twin, batch = make_model(), make_model(), make_batch()
    variables, old = variables_of(twin.policy), DiagGaussianPd(twin.distribution(batch.obs).flatparam())
    m = v = 0
    for t in (1, 2, 3):
        with tf.GradientTape() as tape:
            loss = sum([*loss_terms(*twin.policy(batch.obs), old, batch, 0.1, 0.01).values()][:3])
        gradient = flat_gradient(tape, loss, variables).numpy()
        m, v = 0.9 * m + 0.1 * gradient, 0.999 * v + 0.001 * gradient**2
        theta = flatten(variables) - 0.02 * (1 - 0.999**t) ** 0.5 / (1 - 0.9**t) * m / (np.sqrt(v) + 1e-5)
        for variable, value in zip(variables, unflatten(theta, variables), strict=True):
            variable.assign(value)

    terms = three_steps(model, batch._replace(advantages=3 * batch.advantages + 2))

    np.testing.assert_allclose(flat_weights(model), flat_weights(twin), atol=1e-5)
    expected = loss_terms(*twin.policy(batch.obs), old, batch, 0.1, 0.01)
    np.testing.assert_allclose(terms, [*expected.values()], atol=1e-5)


def test_constant_advantages_and_a_minibatch_of_one_stay_finite():
    model, batch = make_model(), make_batch()._replace(advantages=np.ones(60, np.float32))
    terms = model.update(batch, np.int32([[0], [1]]), 0.01, 0.2)
    assert (
        terms["loss_pol_surr"] == 0 and np.isfinite([*terms.values()]).all() and np.isfinite(flat_weights(model)).all()
    )


@pytest.mark.parametrize(("size", "shape"), [(4, (6, 4)), (5, (6, 5)), (64, (3, 10))])
def test_each_epoch_is_shuffled_and_drops_its_remainder(size, shape):
    minibatches = shuffled_minibatches(np.random.default_rng(0), 10, size, epochs=3)
    epochs = minibatches.reshape(3, -1).tolist()
    assert minibatches.shape == shape and epochs[0] != epochs[1]
    assert all(len(set(epoch)) == len(epoch) for epoch in epochs)


def test_two_ranks_match_one():
    run_on_two_ranks("tests.ppo1.updates")
    first, second = (dict(np.load(f"{rank}.npz")) for rank in (0, 1))
    np.testing.assert_equal(first, second)

    alone = make_model()
    np.testing.assert_allclose(first["terms"], three_steps(alone, make_batch()), atol=1e-5)
    np.testing.assert_allclose(first["halves"], flat_weights(alone), atol=1e-5)
