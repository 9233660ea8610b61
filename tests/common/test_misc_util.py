import argparse
import copy
import pickle
import random
import threading

import gymnasium
import numpy as np
import pytest

from baselines import UsageError, common
from baselines.common.vec_env import DummyVecEnv, VecNormalize


def draws(seed):
    common.set_global_seeds(seed)
    return random.random(), np.random.random()


def test_seeds_repeat_and_differ_by_rank(monkeypatch):
    assert draws(3) == (random.Random(3).random(), np.random.RandomState(3).random())
    assert draws(None) != draws(3)
    expected = draws(2003)
    monkeypatch.setenv("PMI_RANK", "2")
    assert draws(3) == expected


def test_seeds_reach_tensorflow_and_keras():
    from baselines._tensor.backend import keras, tf

    def tensors(seed):
        common.set_global_seeds(seed)
        return np.array([tf.random.normal([3]), keras.initializers.RandomNormal()([3])])

    assert (tensors(1) == tensors(1)).all()
    assert (tensors(1) != tensors(2)).all()


def test_zipsame():
    assert list(common.zipsame([1, 2], "ab")) == [(1, "a"), (2, "b")]
    with pytest.raises(UsageError, match=r"\[2, 1\]"):
        common.zipsame([1, 2], "a")


def test_ezpickle_rebuilds_from_the_arguments():
    class Simulator(common.EzPickle):
        def __init__(self, size, *, name):
            common.EzPickle.__init__(self, size, name=name)
            self.size, self.name, self.steps, self.lock = size, name, 0, threading.Lock()

    simulator = Simulator(3, name="a")
    simulator.steps = 9
    twin = copy.deepcopy(copy.deepcopy(simulator))
    assert (twin.size, twin.name, twin.steps) == (3, "a", 0)


@pytest.mark.parametrize(
    ("seconds", "words"),
    [
        (-5, "less than a minute"),
        (59.9, "less than a minute"),
        (60, "1 minute"),
        (3600, "1 hour"),
        (9420.5, "2 hours and 37 minutes"),
        (86400 + 300, "1 day"),
        (2 * 86400 + 3660, "2 days and 1 hour"),
    ],
)
def test_pretty_eta(seconds, words):
    assert common.pretty_eta(seconds) == words


def test_running_average():
    fresh, started = common.RunningAvg(0.75), common.RunningAvg(0.75, init_value=0)
    with pytest.raises(UsageError, match="no value yet"):
        float(fresh)
    for value in (4, 8):
        fresh.update(value)
        started.update(value)
    assert (float(fresh), float(started)) == (5, 2.75)


def test_boolean_flag():
    parser = argparse.ArgumentParser()
    common.boolean_flag(parser, "layer-norm", default=True, help="Normalises layers")
    common.boolean_flag(parser, "render")
    assert vars(parser.parse_args([])) == {"layer_norm": True, "render": False}
    assert vars(parser.parse_args(["--no-layer-norm", "--render"])) == {"layer_norm": False, "render": True}
    assert "Normalises layers" in parser.format_help()


def test_get_wrapper_by_name():
    env = gymnasium.make("CartPole-v1")
    outer = gymnasium.Wrapper(gymnasium.Wrapper(env))
    assert common.get_wrapper_by_name(outer, "TimeLimit") is env
    assert common.get_wrapper_by_name(outer, "Wrapper") is outer
    with pytest.raises(UsageError, match="Did you mean TimeLimit"):
        common.get_wrapper_by_name(outer, "Timelimit")
    vector = DummyVecEnv([lambda: env])
    assert common.get_wrapper_by_name(VecNormalize(vector), "DummyVecEnv") is vector


@pytest.mark.parametrize("compression", [False, True])
def test_a_dump_is_whole_or_absent(tmp_path, compression):
    path = tmp_path / "new" / "data.pkl"
    common.relatively_safe_pickle_dump({"a": [0] * 10_000}, path, compression)
    assert (path.stat().st_size < 1000) == compression
    with pytest.raises(TypeError, match="lock"):
        common.relatively_safe_pickle_dump([np.ones(100_000), threading.Lock()], path, compression)
    assert list(path.parent.iterdir()) == [path]
    assert common.pickle_load(path, compression) == {"a": [0] * 10_000}
    with pytest.raises(UsageError, match=f"compression={compression}"):
        common.pickle_load(path, not compression)


def test_a_dump_is_an_ordinary_pickle(tmp_path):
    common.relatively_safe_pickle_dump(range(3), str(tmp_path / "a"))
    assert pickle.loads((tmp_path / "a").read_bytes()) == range(3)  # noqa: S301


def test_unusable_paths_are_named(tmp_path):
    with pytest.raises(UsageError, match=r"absent.*Check the path"):
        common.pickle_load(tmp_path / "absent")
    with pytest.raises(UsageError, match="names the folder"):
        common.relatively_safe_pickle_dump(1, tmp_path)
