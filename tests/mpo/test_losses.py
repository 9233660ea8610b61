import numpy as np
import pytest

from baselines.kit import tf
from baselines.mpo.losses import constraint_loss, decoupled_kls, distance_from_bounds, dual_value, reweight


def with_slope(prior, values, temperature, epsilon):
    temperature = tf.constant(temperature, tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(temperature)
        result = reweight(np.log(np.float32(prior)), np.float32(values), temperature, epsilon)
    return result, float(tape.gradient(result.temperature_loss, temperature))


def test_the_weights_and_the_temperatures_loss_for_samples():
    result, slope = with_slope([[0.5, 0.5]] * 2, [[0, 2 * np.log(3)], [7, 7]], temperature=2, epsilon=0.1)
    np.testing.assert_allclose(result.weights, [[0.25, 0.75], [0.5, 0.5]], rtol=1e-6)
    kl = (0.25 * np.log(0.5) + 0.75 * np.log(1.5)) / 2
    assert float(result.temperature_loss) == pytest.approx(2 * (0.1 + (np.log(2) + 3.5) / 2))
    assert (float(result.kl), slope) == pytest.approx((kl, 0.1 - kl), abs=1e-6)


def test_the_weights_and_the_temperatures_loss_for_a_categorical_prior():
    result, slope = with_slope([[0.8, 0.2]], [[0, np.log(4)]], temperature=1, epsilon=np.log(1.25))
    np.testing.assert_allclose(result.weights, [[0.5, 0.5]], rtol=1e-6)
    assert (float(result.temperature_loss), slope) == pytest.approx((np.log(2), 0), abs=1e-6)  # the bound is just met


@pytest.mark.parametrize(("gap", "kl"), [(0, 0), (1, np.log(2))])
def test_the_slope_is_right_for_large_values_at_the_lowest_temperature(gap, kl):
    _, slope = with_slope([[0.5, 0.5]], [[-1000, gap - 1000]], float(dual_value(-18.0)), epsilon=0.1)
    assert slope == pytest.approx(0.1 - kl, abs=1e-6)


def test_a_dual_variable_is_a_softplus_and_never_zero():
    np.testing.assert_allclose(dual_value(np.float32([1000, 0, -200])), [1000, np.log(2), 1e-8], rtol=1e-6)


def test_the_policy_pays_alpha_which_grows_only_where_its_bound_is_broken():
    kl, alpha = tf.Variable([0.5, 0.1]), tf.Variable([2.0, 3.0])
    with tf.GradientTape() as tape:
        loss = constraint_loss(kl, alpha, epsilon=0.2)
    assert float(loss) == pytest.approx(1)
    np.testing.assert_allclose(tape.gradient(loss, [kl, alpha]), [[2, 3], [-0.3, 0.1]], rtol=1e-6)


def test_each_kl_sees_one_dimension_and_only_the_mean_or_only_the_std():
    old_mean, old_std = np.zeros((2, 3), np.float32), np.float32([[2, 1, 1]] * 2)
    mean, std = np.float32([[2, 0, 0], [0, 0, 0]]), np.float32([[4, 0.5, 1.0001]] * 2)
    of_mean, of_std = decoupled_kls(old_mean, np.log(old_std), mean, np.log(std))
    np.testing.assert_allclose(of_mean, [0.25, 0, 0])
    np.testing.assert_allclose(of_std, [np.log(2) - 3 / 8, 1.5 - np.log(2), 1e-8], rtol=5e-3)


def test_the_penalty_is_the_distance_from_the_box():
    assert distance_from_bounds(np.float32([[0.3, -1], [4, -5]])).numpy().tolist() == [0, 5]
