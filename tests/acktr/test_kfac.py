"""The optimiser against a naive twin and known answers."""

from functools import partial

import keras
import numpy as np
import pytest

from baselines.acktr import fisher
from baselines.acktr.fisher import Block, Factor, decompose, eigendecomposition
from baselines.acktr.kfac import Kfac
from baselines.kit import ChannelBias, compile_function, tf
from tests.acktr import twin
from tests.acktr.updates import LR, batches, dense_on, make_model, padded_conv, weights_after_shared_batches
from tests.rank_pair import run_on_two_ranks
from tests.shortcuts import unoptimized_graphs
from tests.support import flat_weights

layers = keras.layers


def nested_dense(images):
    return dense_on(keras.Sequential([layers.Flatten(), keras.Sequential([layers.Dense(3, "tanh")])])(images))


def conv_and_channel_bias(images):
    return dense_on(keras.ops.tanh(ChannelBias(one_dim=False)(layers.Conv2D(3, 3, 2, use_bias=False)(images))))


def dilated_channels_first(images):
    convolve = layers.Conv2D(3, 2, dilation_rate=2, data_format="channels_first", activation="tanh")
    return dense_on(layers.Permute((2, 3, 1))(convolve(layers.Permute((3, 1, 2))(images))))


def one_layer_on_both_halves(images):
    dense, rows = layers.Dense(3, "tanh"), layers.Flatten()(images)
    return dense_on(keras.ops.concatenate([dense(rows[:, :30]), dense(rows[:, 30:])], axis=1))


@pytest.mark.parametrize(
    ("network", "patches_of", "kl_clip"),
    [
        (nested_dense, twin.whole, None),
        (padded_conv, partial(twin.windows, size=(3, 2), stride=2, is_padded=True), 1e-3),
        (conv_and_channel_bias, partial(twin.windows, size=(3, 3), stride=2, is_padded=False), None),
        (dilated_channels_first, partial(twin.windows, size=(2, 2), stride=1, is_padded=False, dilation=2), 1e-3),
        (one_layer_on_both_halves, lambda images: images.reshape(-1, 2, 30), 1e-3),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
@unoptimized_graphs()
def test_each_step_equals_that_by_the_damped_inverse_of_the_kronecker_product(network, patches_of, kl_clip):
    model, _, update = make_model(network, kfac_clip=kl_clip)
    expected = twin.steps(model.get_state()["weights"].values(), patches_of, batches(14), LR, kl_clip)
    for (batch, noise), change in zip(batches(14), expected, strict=True):
        before = flat_weights(model)
        update(batch, noise, LR)
        np.testing.assert_allclose(flat_weights(model) - before, change, atol=1e-3 * np.abs(change).max())


class OneWeight:
    """An optimiser for one number, whose curvature on each batch is given."""

    def __init__(self, kl_clip=None):
        self.weight, self.factors = tf.Variable([0.0]), [Factor(1)]
        self.solve = lambda gradient, damping: Block(None, self.factors[0]).solve(gradient, damping)[0]
        self.optimizer = Kfac([self.weight], self, kl_clip, max_grad_norm=0.5, starts_cold=True)

    def step(self, gradient, curvature=0.99, lr=0.25):
        before = self.weight.numpy()[0]
        self.optimizer.apply(tf.constant([gradient]), [tf.constant(curvature)], lr, self.optimizer.start_update())
        self.optimizer.finish_update()
        return before - self.weight.numpy()[0]


def test_the_cold_start_is_eleven_steps_of_clipped_sgd_with_momentum():
    one = OneWeight()
    steps = [one.step(gradient) for gradient in [3.0] + [0.0] * 12]
    assert steps == pytest.approx([0.25 * 0.5 * 0.9**n for n in range(11)] + [0, 0], abs=1e-6)


@pytest.mark.parametrize(("gradient", "natural"), [(0.1, 0.1), (2.0, 0.4), (-50.0, -0.4), (0.0, 0.0)])
def test_the_kl_clip_shortens_only_steps_that_leave_the_trust_region(gradient, natural):
    one = OneWeight(kl_clip=0.01)  # the damped curvature is 1, so the edge is at sqrt(0.01) / lr = 0.4
    for _ in range(11):
        one.step(0.0)
    assert [one.step(gradient), one.step(0.0)] == pytest.approx([0.025 * natural, 0.025 * 0.9 * natural], rel=1e-4)


def test_factors_are_a_plain_mean_for_ten_updates_and_then_a_moving_one():
    one, seen = OneWeight(), []
    for curvature in [*range(1, 11), 105.5]:
        one.step(0.0, float(curvature))
        seen.append(one.factors[0].moments.numpy().item())
    assert seen == pytest.approx([1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5, 5.5, 6.5])


def test_wide_factors_are_decomposed_less_often(monkeypatch):
    assert [Factor(width).period for width in (64, 256, 512, 576, 2600)] == [1, 1, 4, 6, 100]
    monkeypatch.setattr(fisher, "WIDEST_AT_EVERY_UPDATE", 0.2)
    one, values = OneWeight(), [0]
    for update in range(1, 52):
        one.step(0.0, float(update))
        values.append(one.factors[0].values.numpy().item())
    assert list(np.flatnonzero(np.diff(values)) + 1) == [10, 20, 25, 40, 50]


def test_tiny_and_negative_eigenvalues_become_zero():
    factor = Factor(3)
    factor.moments.assign(np.diag(np.float32([-1e-3, 5e-7, 2e-6])))
    compile_function(lambda: decompose([factor]), xla=False)()
    assert factor.values.numpy() == pytest.approx([0, 0, 2e-6], abs=1e-12)


def test_a_failed_decomposition_gives_that_of_the_diagonal(monkeypatch):
    np.testing.assert_equal(eigendecomposition(np.array([[2, np.nan], [np.nan, 3]])), ([2, 3], np.eye(2)))

    def fail(matrix):
        raise np.linalg.LinAlgError("Eigenvalues did not converge")

    monkeypatch.setattr(np.linalg, "eigh", fail)
    np.testing.assert_equal(eigendecomposition(np.array([[2.0, 1], [1, 3]])), ([2, 3], np.eye(2)))


def test_a_kernel_with_too_many_rows_is_cut_into_blocks(monkeypatch):
    monkeypatch.setattr(fisher, "WIDEST_FACTOR", 4)
    _, kfac, update = make_model(dense_on, shape=(7,))
    ((batch, noise),) = batches(1, (7,))
    update(batch, noise, LR)
    first, second = kfac.fisher.blocks[:2]
    assert (first.shape, second.shape) == ((4, 4), (3, 4)) and first.outputs is second.outputs
    np.testing.assert_allclose(first.inputs.moments, twin.mean_outer(batch.obs[:, :4]), atol=1e-6)
    np.testing.assert_allclose(second.inputs.moments, twin.mean_outer(batch.obs[:, 4:]), atol=1e-6)


def test_another_kind_of_variable_gets_the_diagonal_of_its_fisher_matrix():
    class Shift(keras.Layer):
        def build(self, shape):
            self.shift = self.add_weight(shape=(4,), initializer="zeros")

        def call(self, features):
            return features + self.shift

    _, kfac, update = make_model(lambda rows: Shift()(layers.Dense(4)(rows)), shape=(3,))
    for batch, noise in batches(300, (3,)):
        update(batch, noise, 0.0)
    bias, shift = (block.outputs for block in kfac.fisher.blocks[1:3])
    assert shift.vectors is None  # it acts as the bias does, whose factor comes from each sample's gradient
    np.testing.assert_allclose(shift.values, np.diag(bias.moments), rtol=0.25)


def test_two_ranks_with_half_a_batch_each_match_one_rank(tmp_path):
    run_on_two_ranks("tests.acktr.updates", cwd=tmp_path, BASELINES_XLA="")
    first, second = (dict(np.load(tmp_path / f"rank-{rank}.npz")) for rank in (0, 1))
    np.testing.assert_equal(first, second)
    for name, alone in weights_after_shared_batches().items():
        np.testing.assert_allclose(first[name], alone, atol=1e-5)
