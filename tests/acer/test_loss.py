import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baselines.acer.losses import loss_terms, retrace, within_trust_region
from baselines.acer.segments import Segments
from baselines.kit import tf
from tests.acer.updates import make_segments, naive_retrace, part_of

quickly = settings(derandomize=True, deadline=None, max_examples=20)


def of_one_env(rows):
    return np.float32(rows)[:, None]


@pytest.mark.parametrize(("ends", "expected"), [(False, [1 + 0.5 * (0.5 * (7 - 4) + 3), 7]), (True, [1, 7])])
def test_retrace_by_hand(ends, expected):
    # The states are worth 1, 3 and 10. The second action is half as likely now as it was.
    probs, q = of_one_env([[0.5, 0.5]] * 3), of_one_env([[0, 2], [4, 2], [5, 15]])
    behaviour = of_one_env([[0.9, 0.1], [1, 0]])
    batch = Segments(None, np.array([[1], [0]]), of_one_env([1, 2]), np.array([[ends], [False]]), behaviour)
    np.testing.assert_allclose(retrace(probs, q, batch, 0.5)[:, 0], expected, atol=1e-5)


@quickly
@given(st.integers(0, 999), st.integers(1, 7), st.integers(1, 3), st.sampled_from([0, 0.9, 1]))
def test_retrace_equals_the_sum_in_its_paper(seed, steps, envs, gamma):
    batch, rng = part_of(make_segments(1, steps, envs, seed), 0), np.random.default_rng(seed)
    probs = rng.dirichlet(np.ones(3), (steps + 1, envs)).astype(np.float32)
    q = rng.standard_normal(probs.shape, np.float32)
    np.testing.assert_allclose(retrace(probs, q, batch, gamma), naive_retrace(probs, q, batch, gamma), atol=1e-5)


def test_loss_terms_and_their_gradients_by_hand():
    # V is 2, and the importance weights are 4 and 1/4. With c = 2, half of the first action's is left out.
    probs, q = tf.constant([[[0.8, 0.2]]]), tf.constant([[[1.0, 6.0]]])
    batch = Segments(None, np.array([[0]]), None, None, np.float32([[[0.2, 0.8]]]))
    with tf.GradientTape() as tape:
        tape.watch((probs, q))
        terms = loss_terms(probs, q, tf.constant([[5.0]]), batch, c=2)
        total = terms.loss_f + terms.loss_bc + terms.loss_q
    by_probs, by_q = tape.gradient(total, (probs, q))

    truncated, left_out = 2 * (5 - 2), 0.8 * 0.5 * (1 - 2)
    entropy = -0.8 * np.log(0.8) - 0.2 * np.log(0.2)
    expected = -np.log(0.8) * truncated, -np.log(0.8) * left_out, 0.5 * (5 - 1) ** 2, entropy
    np.testing.assert_allclose(terms[:4], expected, atol=1e-4)
    np.testing.assert_allclose(by_probs[0, 0], [-(truncated + left_out) / 0.8, 0], atol=1e-4)
    np.testing.assert_allclose(by_q[0, 0], [1 - 5, 0])


def test_the_trust_region_by_hand():
    # The divergence has the slope (-1.5, -0.5), so the first direction raises it by 6, and the second lowers it.
    probs, average = np.float32([[0.5, 0.5]] * 2), np.float32([[0.75, 0.25]] * 2)
    allowed, metrics = within_trust_region(np.float32([[-4, 0], [2, 0]]), probs, average, delta=1)

    np.testing.assert_allclose(allowed, [[-1, 1], [2, 0]], atol=1e-4)
    expected = {"grads_f": (2**0.5 + 2) / 2, "k": 2.5**0.5, "g": 3, "k_dot_g": 4.5, "adj": 1}
    assert {name.removeprefix("avg_norm_"): float(x) for name, x in metrics.items()} == pytest.approx(expected, 1e-4)
