import numpy as np
import pytest

from baselines._tensor import direct_call
from baselines._tensor.compilation import compile_for_any_batch, compile_function, repeat, trace_count
from baselines.kit import tf


@pytest.mark.parametrize("xla", [False, True])
@pytest.mark.parametrize("is_direct", [True, False])
def test_nested_arguments_arrive_as_they_were_and_new_numbers_need_no_trace(xla, is_direct, monkeypatch):
    if not is_direct:
        monkeypatch.setattr(direct_call, "_through_the_executor", lambda *_: None.missing)
    echo, before = compile_function(lambda pair, absent, number: (pair, (absent, number)), xla=xla), trace_count()
    pair = np.int32([[1, -(2**31)]]), np.array([True, False, True])
    for number in (0.1, -3e-30):
        np.testing.assert_equal(echo(pair, None, number), (pair, (None, np.float32(number))))
    assert echo(pair, None, 0.0)[0][1].dtype == bool and trace_count() == before + 1


def test_a_single_image_gives_a_single_row():
    convolve = compile_for_any_batch(
        lambda images: tf.nn.conv2d(images, tf.ones((2, 2, 1, 1)), 1, "VALID"), tf.TensorSpec((None, 2, 2, 1))
    )
    assert [convolve(np.ones((rows, 2, 2, 1))).ravel().tolist() for rows in (1, 3)] == [[4], [4, 4, 4]]


def test_functions_that_share_a_program_keep_their_own_variables_and_any_difference_counts():
    def counter(start, change):
        total = tf.Variable(start)

        def add_twice(x):
            repeat(lambda _: {"total": total.assign(change(total, x))}, 2)
            return tf.identity(total)

        return compile_function(add_twice, xla=True)

    changes = [tf.subtract, tf.subtract, lambda a, x: x - a, lambda a, x: a - 2 * x, lambda a, x: a - 3 * x]
    counters = [counter(start, change) for start, change in zip([0.0, 10.0, 10.0, 10.0, 10.0], changes, strict=True)]
    assert [add(1.0) for add in counters * 2] == [-2, 8, 10, 6, 4, -4, 6, 10, 2, -2]
