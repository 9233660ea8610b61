"""Run on two ranks by test_infos.py."""

import threading

import gymnasium
import pytest
from mpi4py import MPI

from baselines import UsageError, logger
from tests import toy
from tests.metrics.envs import Reporting
from tests.support import stop_at

rank = MPI.COMM_WORLD.rank


class Unsendable(gymnasium.Wrapper):
    def step(self, action):
        *result, info = self.env.step(action)
        return *result, info | {"lock": threading.Lock()} | ({"second": 5} if rank else {})


class Notes:
    def __init__(self):
        self.own, self.seen = 0, []

    def __call__(self, status):
        self.own += 1 + status.rank
        self.seen += [[episode.rank, episode.info["score"]] for episode in status.new_episodes]

    def get_state(self):
        return vars(self)

    def set_state(self, state):
        vars(self).update(state)


for stop in (16, 32):
    notes, keys = Notes(), "cost,score,second,cots"
    env, callbacks = Unsendable(Reporting(1 + 2 * rank)), [notes, stop_at(stop)]
    toy.train("run", env, 32, resume=True, info_keywords=keys, callbacks=callbacks, log_format="log,csv,tensorboard")
assert notes.own == 4 * (1 + rank)
assert notes.seen == [pair for number in (1, 2, 3, 4) for pair in ([0, number], [1, 3 * number])]
with pytest.raises(UsageError, match="info_keywords is"):
    toy.train("refused", Reporting(), 32, info_keywords=["cost"] if rank else [])
with logger.scoped_configure("plain", ["mlflow"] if rank else []):
    assert logger.get_current().output_formats == []
