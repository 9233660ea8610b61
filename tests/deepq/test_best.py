"""The best model of a run, and checkpoint_path."""

import signal
from pathlib import Path

import numpy as np
import pytest

import baselines
from baselines import UsageError
from baselines.kit import read_model
from tests.deepq.runs import learn
from tests.envs import Counter
from tests.support import flat_weights, stop_at

SETTINGS = {"checkpoint_freq": 50, "train_freq": 10, "exploration_fraction": 1}


class Peak(Counter):
    """Episodes of one step. Those from `first` on pay `height`, for a hundred, and no others pay."""

    def __init__(self, first=50, height=1.0, played=0):
        super().__init__(length=1)
        self.paying, self.height = range(first - played, first - played + 100), height

    def step(self, action):
        reward = self.height * (len(self.actions) in self.paying)
        obs, _, *rest = super().step(action)
        return obs, reward, *rest


def train(env, steps, callbacks=(), options=None, **keywords):
    """The returned model, and the weights after each update."""
    history = {}

    def note(status):
        history[status.steps] = flat_weights(status.model)

    return learn(env, steps, {"callbacks": [note, *callbacks], **(options or {})}, **SETTINGS | keywords), history


def weights_in(path):
    return flat_weights(baselines.load(path))


def test_the_record_is_returned_and_saved_with_the_last_epsilon_and_outlasts_a_resume():
    model, history = train(Peak(), 300)
    assert np.array_equal(flat_weights(model), history[150]) and not np.array_equal(history[150], history[300])
    assert model.epsilon == 0.02
    np.testing.assert_equal(baselines.load("run").get_state(), model.get_state())
    assert np.array_equal(weights_in(max(Path("run/checkpoints").glob("step-*"))), history[300])

    stopped, _ = train(Peak(), 300, [stop_at(200)], {"log_path": "broken"})
    resumed, later = train(Peak(played=200), 300, options={"log_path": "broken", "resume": True})
    assert np.array_equal(later[300], history[300])  # it went on from the latest weights
    assert np.array_equal(flat_weights(stopped), history[150]) and np.array_equal(flat_weights(resumed), history[150])


@pytest.mark.parametrize(("steps", "keywords"), [(90, {}), (300, {"checkpoint_freq": None})])
def test_without_a_hundred_episodes_or_checkpoint_freq_the_latest_is_returned(steps, keywords):
    model, history = train(Peak(0), steps, **keywords)
    assert np.array_equal(flat_weights(model), history[steps])


def test_the_model_that_reaches_a_target_return_is_the_one_returned():
    model, history = train(Peak(), 300, options={"target_return": 0.7})
    assert max(history) == 120 and np.array_equal(flat_weights(model), history[120])


def test_a_signal_leaves_the_latest_model():
    latest = []

    def interrupt(status):
        if status.steps == 200:
            latest.append(flat_weights(status.model))
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        train(Peak(), 300, [interrupt])
    assert np.array_equal(weights_in("run"), latest[0])


def test_a_later_call_starts_from_checkpoint_path_and_only_a_better_model_replaces_it():
    _, first = train(Peak(), 200, checkpoint_path="run")
    worse, history = train(Peak(height=0.5), 200, checkpoint_path="run", seed=1)
    assert np.array_equal(history[10], first[150]) and np.array_equal(flat_weights(worse), history[150])
    assert np.array_equal(weights_in("run/model"), first[150])
    _, better = train(Peak(height=2), 200, checkpoint_path="run")
    assert np.array_equal(weights_in("run/model"), better[150]) and read_model("run/model")["mean_return"] == 2


def test_a_run_without_a_record_leaves_its_last_model_which_goes_before_load_path():
    model, _ = train(Peak(), 40, checkpoint_path="kept")
    learn(Peak(), 0, seed=1).save("other")
    assert np.array_equal(
        flat_weights(learn(Peak(), 0, checkpoint_path="kept", load_path="other")), flat_weights(model)
    )


def test_a_checkpoint_path_that_is_a_file_is_refused_before_training():
    Path("file").write_text("mine")
    with pytest.raises(UsageError, match="checkpoint_path"):
        train(Peak(), 40, checkpoint_path="file")
    assert Path("file").read_text() == "mine" and not Path("run").exists()
