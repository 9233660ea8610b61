"""What callbacks see, and what they keep across a resume."""

import functools
import signal
from collections import deque
from pathlib import Path

import numpy as np
import pytest

from baselines import UsageError, logger
from baselines.common.vec_env import DummyVecEnv, SubprocVecEnv
from tests import toy
from tests.metrics.envs import Reporting
from tests.support import episodes_in, flat_weights


class Keeper:
    def __init__(self, **state):
        self.state = state

    def __call__(self, status):
        pass

    def get_state(self):
        return self.state

    def set_state(self, state):
        self.state = state


class Curriculum(Keeper):
    """A level more after every two successes."""

    def __init__(self):
        super().__init__(successes=np.zeros(1))

    def __call__(self, status):
        self.state["successes"] += sum(episode.info.get("is_success", 0) for episode in status.new_episodes)
        level = 1 + int(self.state["successes"][0]) // 2
        if level > status.env.get_attr("level")[0]:
            status.env.set_attr("level", level)
        logger.logkv_mean("level", level)


def test_a_callback_sees_each_episode_once_between_its_start_and_end():
    seen = []

    class Witness:
        def on_start(self, status):
            seen.append(("start", status.steps, len(status.new_episodes)))

        def __call__(self, status):
            seen.extend((e.env_index, e.total_reward, e.length, e.info["score"]) for e in status.new_episodes)
            seen.extend([status.steps] * status.crossed(10))

        def on_end(self, status):
            seen.append(("end", status.steps, len(status.new_episodes), (status.folder / "model.safetensors").exists()))

    toy.train("run", DummyVecEnv([Reporting, lambda: Reporting(3)]), 16, nsteps=2, callbacks=Witness())
    first, second = ([(0, 4, 4, number), (1, 4, 4, 3 * number)] for number in (1, 2))
    assert seen == [("start", 0, 0), *first, 12, *second, ("end", 16, 0, True)]


@pytest.mark.parametrize(
    "kind", [DummyVecEnv, functools.partial(SubprocVecEnv, context="fork")], ids=["own", "workers"]
)
def test_a_curriculum_and_its_metric_survive_a_resume(kind, capsys):
    def train(folder, *others):
        env = kind([Reporting, Reporting])
        try:
            return toy.train(folder, env, 96, callbacks=[*others, Curriculum()], log_interval=6, resume=True)
        finally:
            env.close()

    with pytest.raises(KeyboardInterrupt):  # between two rows, and between two levels
        train("run", lambda status: status.steps == 72 and signal.raise_signal(signal.SIGINT))
    assert np.array_equal(flat_weights(train("run")), flat_weights(train("unbroken")))
    assert [total for total, _ in episodes_in("run")["0.0.monitor.csv"]] == [4] * 8 + [8] * 8 + [12] * 8
    assert logger.read_csv("run/progress.csv")["level"].tolist() == pytest.approx([1, 8 / 5, 18 / 6])
    assert "Warning" not in capsys.readouterr().out


def test_callbacks_of_one_class_get_their_own_states_back_and_a_changed_list_is_named(capsys):
    toy.train("run", Reporting(), 4, callbacks=[Keeper(a=1), Keeper(b=[2]), Keeper()])
    callbacks = [Curriculum(), Keeper(), Keeper()]
    toy.train("run", Reporting(), 8, callbacks=callbacks, resume=True)
    assert [callback.state for callback in callbacks[1:]] == [{"a": 1}, {"b": [2]}]
    said = capsys.readouterr().out
    assert "no state of the callback Curriculum" in said and "had the callback Keeper 3" in said


@pytest.mark.parametrize("value", [deque(), {1: 2}, np.array(["text"])])
def test_a_state_that_no_checkpoint_can_hold_is_refused_before_training(value):
    with pytest.raises(UsageError, match="state of the callback Keeper"):
        toy.train("run", Reporting(), 4, callbacks=Keeper(value=value))
    assert not Path("run").exists()


def test_a_state_that_goes_bad_later_costs_no_checkpoint(capsys):
    keeper = Keeper()
    callbacks = [keeper, lambda status: keeper.state.update(value={1})]
    toy.train("run", Reporting(), 8, callbacks=callbacks, checkpoint_interval=4)
    assert capsys.readouterr().out.count("lacks the state of the callback Keeper") == 1
    assert len(list(Path("run/checkpoints").iterdir())) == 2


def test_half_of_the_pair_is_refused():
    half = type("Half", (), {"__call__": print, "get_state": dict})()
    with pytest.raises(UsageError, match="only one of get_state and set_state"):
        toy.train("run", Reporting(), 4, callbacks=half)
