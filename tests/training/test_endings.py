"""What metadata.json says of a run's end."""

import json
import signal
from pathlib import Path

import pytest

from baselines import RunOptions, logger, ppo2
from tests.support import TINY


def ended():
    return json.loads(Path("run/metadata.json").read_text()).get("ended", "absent")


def test_the_end_is_recorded_and_a_resume_clears_it():
    while_running = []

    def learn(callback):
        callbacks = [lambda status: while_running.append(ended()), callback]
        options = RunOptions(log_path="run", resume=True, callbacks=callbacks)
        ppo2.learn(env="CartPole-v1", total_timesteps=96, seed=0, options=options, **TINY)

    learn(lambda status: True)
    assert ended() == "stopped_early"
    with pytest.raises(KeyboardInterrupt):
        learn(lambda status: signal.raise_signal(signal.SIGINT))
    assert ended() == "interrupted"
    learn(lambda status: False)
    assert ended() == "completed"
    assert while_running == ["absent"] * 3
    last_logged = logger.read_csv("run/progress.csv")["misc/time_elapsed"].iloc[-1]
    assert json.loads(Path("run/metadata.json").read_text())["training_seconds"] > last_logged
