import pickle

import numpy as np
import pytest
import safetensors

from baselines import UsageError
from baselines._tensor.backend import keras, tf
from baselines.common import set_global_seeds, tf_util


def make_variables(fill=0):
    layer = keras.layers.Dense(2, use_bias=False, kernel_initializer=keras.initializers.Constant(fill))
    layer.build((None, 2))
    return [layer.kernel, tf.Variable(float(fill)), tf.Variable([float(fill)] * 2)]


def test_huber_loss_and_its_gradient():
    errors = tf.constant([-5.0, -2, 0, 1, 2, 1e30])
    with tf.GradientTape() as tape:
        tape.watch(errors)
        loss = tf_util.huber_loss(errors, delta=2)
    np.testing.assert_allclose(loss, [8, 2, 0, 0.5, 2, 2e30], rtol=1e-6)
    np.testing.assert_allclose(tape.gradient(loss, errors), [-2, -2, 0, 1, 2, 2])
    assert tf_util.huber_loss(np.array([1, 3])).numpy().tolist() == [0.5, 2.5]


def test_normc_sets_lengths_and_follows_the_global_seed():
    initializer = tf_util.normc_initializer(0.5, axis=1)
    set_global_seeds(0)
    first, second = initializer((3, 4)), initializer((3, 4))
    np.testing.assert_allclose(np.linalg.norm(first, axis=1), 0.5, rtol=1e-6)
    assert (first != second).all()
    set_global_seeds(0)
    assert (initializer((3, 4)) == first).all()


def test_normc_works_in_a_copied_keras_model():
    layer = keras.layers.Dense(4, kernel_initializer=tf_util.normc_initializer(0.01))
    twin = keras.models.clone_model(keras.Sequential([keras.Input((3,)), layer]))
    np.testing.assert_allclose(np.linalg.norm(twin.get_weights()[0], axis=0), 0.01, rtol=1e-6)


def test_shape_helpers():
    assert [tf_util.var_shape(variable) for variable in make_variables()] == [[2, 2], [], [2]]
    assert [tf_util.numel(variable) for variable in make_variables()] == [4, 1, 2]
    assert tf_util.intprod(np.array([2, 3])) == 6
    assert tf_util.flattenallbut0(tf.reshape(tf.range(4), [2, 1, 2])).numpy().tolist() == [[0, 1], [2, 3]]
    assert tf_util.flattenallbut0(keras.Input((2, 3))).shape == (None, 6)
    with pytest.raises(UsageError, match="not fully known"):
        tf_util.numel(keras.Input((2,)))


def test_flat_round_trip():
    variables = make_variables()
    get_flat, set_from_flat = tf_util.GetFlat(variables), tf_util.SetFromFlat(variables)
    set_from_flat(np.arange(7.0))
    assert [variable.numpy().tolist() for variable in variables] == [[[0, 1], [2, 3]], 4, [5, 6]]
    with pytest.raises(UsageError, match="7 numbers"):
        set_from_flat(np.zeros(8))
    np.testing.assert_array_equal(get_flat(), np.arange(7, dtype=np.float32), strict=True)


def test_set_from_flat_reads_at_the_given_precision():
    variable = tf.Variable([0.0], dtype=tf.float64)
    for dtype in (np.float32, np.float64):
        tf_util.SetFromFlat([variable], dtype)([0.1])
        assert variable.numpy()[0] == float(dtype(0.1))


def test_saved_variables_load_by_order(tmp_path):
    saved = [*make_variables(3), tf.Variable(2**40, dtype=tf.int64), tf.Variable(True)]
    loaded = [*make_variables(), tf.Variable(0, dtype=tf.int64), tf.Variable(False)]
    tf_util.save_variables(tmp_path / "weights", saved)
    tf_util.load_variables(tmp_path / "weights", loaded)
    assert [v.numpy().tolist() for v in loaded] == [[[3, 3], [3, 3]], 3, [3, 3], 2**40, True]
    with safetensors.safe_open(tmp_path / "weights", "numpy") as file:
        assert (file.metadata()["format"], file.metadata()["format_version"]) == ("baselines.variables", "1")


@pytest.mark.parametrize(("last", "message"), [([], "3 variables, not 2"), ([[0.0]], r"\(1,\)"), ([[0, 0]], "int32")])
def test_a_mismatch_assigns_nothing(tmp_path, last, message):
    tf_util.save_variables(tmp_path / "weights", make_variables(3))
    variables = [*make_variables()[:2], *map(tf.Variable, last)]
    with pytest.raises(UsageError, match=message):
        tf_util.load_variables(tmp_path / "weights", variables)
    assert not any(variable.numpy().any() for variable in variables)


def test_bad_input(tmp_path):
    path = tmp_path / "weights"
    path.write_bytes(pickle.dumps({"w:0": np.ones(2)}))
    for variables in (None, [], [np.ones(2)], tf.Variable(1.0)):
        for function in (tf_util.save_variables, tf_util.load_variables):
            with pytest.raises(UsageError, match="no global collection"):
                function(path, variables)
    with pytest.raises(UsageError, match="Variable 0 holds"):
        tf_util.save_variables(path, [tf.Variable("text")])
    with pytest.raises(UsageError, match="is a pickle"):
        tf_util.load_variables(path, make_variables())
