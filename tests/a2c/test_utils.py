import math
import subprocess
import sys

import numpy as np
import pytest

from baselines import UsageError
from baselines._tensor.backend import keras, tf
from baselines.a2c import utils
from baselines.common import set_global_seeds


def test_the_plain_helpers_work_without_tensorflow():
    code = """
import sys
sys.modules["tensorflow"] = sys.modules["keras"] = None
from baselines.common import cg, dataset, running_mean_std, schedules, segment_tree
from baselines.a2c.utils import *
print(Scheduler(2, 4, "linear").value_steps(1), discount_with_dones([1, 1], [0, 0], 0.5))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60) == "1.5 [1.5, 1.0]\n"


@pytest.mark.parametrize(
    ("schedule", "shares"),
    [
        ("constant", [1, 1, 1, 1, 1, 1, 1]),
        ("linear", [1, 0.75, 0.74, 0.25, 0.24, 0, 0]),
        ("double_linear_con", [1, 0.5, 0.48, 0.125, 0.125, 0.125, 0.125]),
        ("middle_drop", [1, 0.75, 0.075, 0.075, 0.075, 0.075, 0.075]),
        ("double_middle_drop", [1, 0.75, 0.075, 0.075, 0.125, 0.125, 0.125]),
        (lambda progress: progress, [0, 0.25, 0.26, 0.75, 0.76, 1, 1]),
    ],
)
def test_schedules(schedule, shares):
    scheduler = utils.Scheduler(v=2, nvalues=100, schedule=schedule)
    assert [scheduler.value_steps(steps) / 2 for steps in (0, 25, 26, 75, 76, 100, 150)] == pytest.approx(shares)


def test_value_moves_on_and_can_be_resumed():
    scheduler, twin = utils.Scheduler(4, 4, "linear"), utils.Scheduler(4, 4, "linear")
    assert [scheduler.value(), scheduler.value()] == [4, 3]
    twin.set_state(scheduler.get_state())
    assert twin.value() == 2


@pytest.mark.parametrize(
    ("schedule", "message"), [("linaer", "Did you mean linear"), (None, "Choose from"), (lambda p: -p, "at least 0")]
)
def test_bad_schedules_are_refused_at_once(schedule, message):
    with pytest.raises(UsageError, match=message):
        utils.Scheduler(1, 10, schedule)


@pytest.mark.parametrize(("v", "nvalues"), [("1", 10), (math.nan, 10), (1, -1), (1, None)])
def test_a_scheduler_refuses_bad_numbers(v, nvalues):
    with pytest.raises(UsageError, match="must be a number"):
        utils.Scheduler(v, nvalues, "linear")


def test_discount_with_dones():
    assert utils.discount_with_dones([1, 2, 4, 8], [False, True, False, False], 0.5) == [2, 2, 8, 8]
    assert utils.discount_with_dones([], [], 0.5) == []
    with pytest.raises(UsageError, match="one flag for each step"):
        utils.discount_with_dones([1, 2], [0], 0.5)


def test_episode_stats_span_segments_and_forget():
    stats = utils.EpisodeStats(nsteps=2, nenvs=2)
    assert (stats.mean_length(), stats.mean_reward()) == (0, 0)
    stats.feed([1, 2, 10, 20], [0, 0, 1, 0])
    stats.feed([3, 4, 30, 40], [1, 0, 0, 0])
    assert (stats.mean_length(), stats.mean_reward()) == (2, 8)
    for _ in range(11):
        stats.feed(np.full((2, 2), 5), np.ones((2, 2)))
    assert (stats.mean_length(), stats.mean_reward(), len(stats.rewbuffer)) == (1, 5, 40)
    with pytest.raises(UsageError, match="3 rewards"):
        stats.feed([1, 2, 3], [0] * 4)


def test_episode_stats_resume_with_or_without_the_episodes_under_way():
    stats, twin, restarted = (utils.EpisodeStats(nsteps=2, nenvs=1) for _ in range(3))
    stats.feed([1, 2], [1, 0])
    twin.set_state(stats.get_state())
    restarted.set_state(stats.get_state())
    restarted.start_episodes()
    for each in (twin, restarted):
        each.feed([4, 8], [0, 1])
    assert (list(twin.rewbuffer), list(restarted.rewbuffer)) == ([1, 14], [1, 12])


@pytest.mark.parametrize("shape", [(5, 3), (3, 5), (4, 4), (3, 3, 2, 4)])
def test_ortho_init(shape):
    weights = utils.ortho_init(2)(shape, tf.float32)
    assert (weights.shape, weights.dtype) == (shape, np.float32)
    np.testing.assert_allclose(np.linalg.svdvals(weights.reshape(-1, shape[-1])), 2, rtol=1e-5)


def test_ortho_init_in_copied_keras_layers():
    layer = keras.layers.Dense(3, kernel_initializer=utils.ortho_init(np.sqrt(2)))
    twin = keras.models.clone_model(keras.Sequential([keras.Input((4,)), layer])).get_weights()[0]
    np.testing.assert_allclose(twin.T @ twin, 2 * np.eye(3), atol=1e-5)
    assert (twin != layer.kernel.numpy()).all()
    with pytest.raises(UsageError, match="kernels only"):
        utils.ortho_init()((3,))


def test_sampling_and_entropy():
    set_global_seeds(0)
    assert np.mean(utils.sample(np.log([[0.25, 0.75]] * 4000))) == pytest.approx(0.75, abs=0.03)
    np.testing.assert_allclose(utils.cat_entropy([[3.0, 3], [0, 99]]), [math.log(2), 0], atol=1e-5)
    np.testing.assert_allclose(utils.cat_entropy_softmax([[0.5, 0.5], [0, 1]]), [math.log(2), 0], atol=1e-5)


@pytest.mark.parametrize("flat", [False, True])
def test_sequences_round_trip(flat):
    rows = np.arange(6) if flat else np.arange(12).reshape(6, 2)
    steps = utils.batch_to_seq(rows, nbatch=2, nsteps=3, flat=flat)
    assert [step.numpy().tolist() for step in steps] == [rows[t::3].tolist() for t in range(3)]
    assert utils.seq_to_batch(steps, flat).numpy().tolist() == rows.tolist()


def test_small_tensor_helpers():
    x = tf.constant([[3.0, 4], [0, 1]])
    assert utils.get_by_index(x, [1, 0]).numpy().tolist() == [4, 0]
    assert float(utils.avg_norm(x)) == 3
    assert float(utils.q_explained_variance(x / 2, x)) == 0.75
    assert utils.conv_to_fc(tf.zeros([5, 2, 3, 4])).shape == (5, 24)
    assert [utils.gradient_add(*pair, "w") for pair in [(1, 2), (None, 2), (1, None)]] == [3, 2, 1]
    with pytest.raises(UsageError, match="Both gradients of w"):
        utils.gradient_add(None, None, "w")
    with pytest.raises(UsageError, match="Tensor 1 has shape"):
        utils.check_shape([x, x], [(2, 2), [4]])


def test_make_path(tmp_path):
    for _ in range(2):
        utils.make_path(tmp_path / "a" / "b")
    assert (tmp_path / "a" / "b").is_dir()
