"""Known answers of the attention, the network and the loss."""

import numpy as np
import pytest

from baselines import kit
from baselines.distaug import attention
from baselines.distaug.agent import bits_per_dim
from baselines.distaug.augmentations import Augmentations
from baselines.distaug.transformer import Transformer
from baselines.kit import tf

SHAPE, LEVELS = (3, 2, 2), 5


def plain_mask(kind, length, row):
    back = np.arange(length)[:, None] - np.arange(length)
    return (back >= 0) & {"dense": True, "local": back < row, "strided": back % row == 0}[kind]


def random_network(kinds=("local", "strided", "dense"), families=(2,)):
    network, rng = Transformer(SHAPE, LEVELS, families, kinds, width=8, heads=2), np.random.default_rng(0)
    for weight in network.weights:
        weight.assign(rng.normal(0, 0.6, weight.shape))
    return network


def untransformed(tokens):
    return Augmentations(["inversion"], SHAPE, LEVELS).identity(tokens)


@pytest.mark.parametrize("kind", attention.KINDS)
@pytest.mark.parametrize(("rows", "row"), [(4, 6), (1, 5), (5, 1)])
def test_attention_and_its_gradients_are_those_of_the_plain_mask(kind, rows, row):
    rng, length = np.random.default_rng(0), rows * row
    inputs = [tf.constant(rng.normal(size=(2, 3, length, size)), tf.float32) for size in (2, 2, 4)]

    def naive(queries, keys, values, row):
        scores = tf.where(plain_mask(kind, length, row), tf.matmul(queries, keys, transpose_b=True), -np.inf)
        return tf.nn.softmax(scores) @ values

    results = []
    for attend in (attention.KINDS[kind], naive):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            attended = attend(*inputs, row)
            loss = tf.sin(attended)
        results.append([attended, *tape.gradient(loss, inputs)])
    for found, wanted in zip(*results, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-5)


@pytest.mark.parametrize(("kind", "keys"), [("dense", 3072), ("local", 96), ("strided", 32)])
def test_the_largest_tensor_of_attention_has_only_the_scores_that_count(kind, keys):
    spec = tf.TensorSpec((1, 1, 3072, 4))
    traced = tf.function(lambda x: attention.KINDS[kind](x, x, x, 96), autograph=False).get_concrete_function(spec)
    assert max(x.shape.num_elements() for op in traced.graph.get_operations() for x in op.outputs) == 3072 * keys


def test_the_first_loss_is_exactly_4_bits():
    network = Transformer((8, 8, 1), 16, [], ["local", "strided"], width=64, heads=2)
    batch = Augmentations([], (8, 8, 1), 16).identity(np.random.default_rng(0).integers(16, size=(3, 64)))
    np.testing.assert_allclose(bits_per_dim(network, batch), 4, rtol=1e-6)
    assert 55_000 < sum(np.prod(weight.shape) for weight in network.weights) < 65_000


@pytest.mark.parametrize("kinds", [("local", "strided"), ("strided", "local"), ("dense",)])
def test_a_token_changes_every_later_prediction_and_no_other(kinds):
    network, tokens = random_network(kinds), np.random.default_rng(0).integers(LEVELS, size=(12, 12))
    changed = (tokens + np.eye(12, dtype=int)) % LEVELS
    before, after = (network.logits(*untransformed(x)).numpy() for x in (tokens, changed))
    np.testing.assert_array_equal((before != after).any(axis=-1), np.triu(np.ones((12, 12), bool), 1))


def test_predictions_follow_the_choice_and_the_coordinates():
    network, batch = random_network(), untransformed(np.zeros((1, 12), int))
    for other in (batch._replace(choices=batch.choices + 1), batch._replace(places=batch.places[:, ::-1])):
        assert (network.logits(*other) != network.logits(*batch)).numpy().any(axis=-1).all()


def test_drawing_with_kept_keys_follows_the_predictions_for_whole_images():
    network, uniform = random_network(), np.random.default_rng(0).random((20, 12), np.float32)
    tokens = kit.compile_function(network.draw, xla=False)(uniform, 1.5).T
    below = np.cumsum(tf.nn.softmax(network.logits(*untransformed(tokens)) / 1.5), axis=-1)
    np.testing.assert_array_equal(tokens, (below <= uniform[..., None]).sum(axis=-1))
    assert len(np.unique(tokens)) == LEVELS
