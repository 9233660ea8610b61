import numpy as np
import pytest

from baselines.kit import Sequences, tf
from baselines.r2d2.agent import priorities, rescale, td_errors, unscale

VALUES, RESCALED = np.float32([0, 3, -8, 99, -9999]), np.float32([0, 1.003, -2.008, 9.099, -108.999])


def test_rescaling_and_its_inverse_give_known_answers():
    np.testing.assert_allclose(rescale(VALUES), RESCALED, rtol=1e-6)
    np.testing.assert_allclose(unscale(RESCALED), VALUES, rtol=1e-6)


def test_the_inverse_keeps_the_precision_of_float32():
    values = np.float32(np.outer([1, -1], np.logspace(-4, 7, 200)))
    np.testing.assert_allclose(unscale(rescale(values)), values, rtol=2e-6, atol=1e-6)


def test_a_priority_mixes_the_largest_and_the_mean_error_of_the_real_steps():
    errors, is_real = np.float32([[1, -2], [-4, 1], [1, 100]]), np.array([[1, 1], [1, 1], [1, 0]], bool)
    assert priorities(errors, is_real, 0.9).numpy() == pytest.approx([0.9 * 4 + 0.1 * 2, 0.9 * 2 + 0.1 * 1.5])


@pytest.mark.parametrize("is_masked", [False, True])
def test_targets_are_rescaled_n_step_returns_with_the_online_networks_choice(is_masked):
    """Two trained steps and n = 2. The first sequence goes on, the second hits a time limit, the third terminates."""
    online = np.float32([[[0.5, 1]] * 3, [[2, 0.25]] * 3, [[0, 1]] * 3, [[1, 0]] * 3])
    target = np.float32([[[7, 7]] * 3, [[1.003, 9.099]] * 3, [[9.099, 2.008]] * 3, [[-2.008, 1.003]] * 3])
    allowed = np.ones((3, 3, 2), bool)
    allowed[1, 0, 1] = False
    batch = Sequences(
        *[None] * 4,
        mask=allowed if is_masked else None,
        actions=np.int32([[0, 1, 0], [1, 1, 1]]),
        returns=np.float32([[1, 6.5, 3], [-1, 6.5, 3]]),
        discounts=np.float32([[0.25, 0.5, 0], [0.25, 0.5, 0]]),
        bootstraps=np.int32([[1, 0, 0], [2, 0, 0]]),
        is_real=np.array([[1, 1, 1], [1, 0, 0]], bool),
    )
    online, target = tf.constant(online), tf.constant(target)
    with tf.GradientTape() as tape:
        tape.watch([online, target])
        errors, _ = td_errors(batch, online, target)

    first = 26.75**0.5 - 1 + 0.02575 if is_masked else 1.003  # h(1 + 99 / 4), or h(1 + 8 / 4)
    np.testing.assert_allclose(errors, [[first - 0.5, 2.008 - 1, 1.003 - 0.5], [-1.003 - 0.25, 0, 0]], atol=1e-5)
    of_online, of_target = tape.gradient(errors, [online, target])
    assert of_target is None and np.argwhere(of_online).tolist() == [[0, 0, 0], [0, 1, 1], [0, 2, 0], [1, 0, 1]]
