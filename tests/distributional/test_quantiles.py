import numpy as np
import pytest

from baselines.kit import midpoints, quantile_losses, tf


# The targets are 0, 1.5 and 4. The errors are -1, 0.5 and 3 at tau 1/4, and 0, 1.5 and 4 at tau 3/4.
@pytest.mark.parametrize(
    ("kappa", "expected"),
    [
        (0, (0.75 * 1 + 0.25 * (0.5 + 3) + 0.75 * (1.5 + 4)) / 3),
        (1, (0.75 * 0.5 + 0.25 * (0.125 + 2.5) + 0.75 * (1 + 3.5)) / 3),
        (2, (0.75 * 0.5 + 0.25 * (0.125 + 4) + 0.75 * (1.125 + 6)) / 3),
    ],
)
def test_the_loss_sums_over_unsorted_quantiles_and_averages_over_targets(kappa, expected):
    losses = quantile_losses(tf.constant([[1.0, 0]]), midpoints(2), tf.constant([[0, 1.5, 4]]), kappa)
    assert losses.numpy().tolist() == [pytest.approx(expected)]


def test_each_row_has_its_own_taus_and_is_at_rest_on_those_quantiles_of_its_targets():
    quantiles, targets = tf.constant([[1.5, 8.5], [6.5, 0.5]]), tf.constant([range(10)] * 2, tf.float32)
    with tf.GradientTape() as tape:
        tape.watch([quantiles, targets])
        losses = quantile_losses(quantiles, np.float32([[0.2, 0.9], [0.7, 0.4]]), targets, 0)
    of_quantiles, of_targets = tape.gradient(losses, [quantiles, targets])
    np.testing.assert_allclose(of_quantiles, [[0, 0], [0, 0.1 - 0.4]], atol=1e-6)
    assert of_targets is None
