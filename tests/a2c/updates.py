"""Taking single updates outside of a run, skipping those of one, and probing a user's Keras parts."""

import copy

import keras
import numpy as np

from baselines import kit
from tests.envs import Counter


def compiled(update, model):
    """Like `Run.compile`."""
    names = []

    def values(*arguments):
        metrics = update(*arguments)
        names[:] = metrics
        return tuple(metrics.values())

    def call(*arguments):
        found = function(*arguments)
        return dict(zip(names, map(float, found), strict=True))

    function = kit.compile_function(values, xla=kit.prefers_xla(model.layers, kit.Communicator()))
    return call


def skip_updates(monkeypatch, **metrics):
    """`Run.compile` traces nothing, and each update only gives `metrics`. The list fills with their arguments."""
    given = []

    def update(*arguments):
        given.append(copy.deepcopy(arguments))
        return dict(metrics)

    monkeypatch.setattr(kit.Run, "compile", lambda run, function: update)
    return given


def skip_steps(monkeypatch):
    """The same for `Run.compile_steps`. The list fills with the stacks of batches."""
    given = []
    monkeypatch.setattr(kit.Run, "compile_steps", lambda *_: lambda batches, *_, **__: given.append(batches) or {})
    return given


class Probe(keras.Layer):
    """Passes its input on. Only a regulariser, an added loss and a constraint can move its three weights from 1."""

    def build(self, shape):
        self.penalised = self.add_weight(shape=(1,), initializer="ones", regularizer=keras.regularizers.L2(1))
        self.added = self.add_weight(shape=(1,), initializer="ones")
        self.bounded = self.add_weight(shape=(1,), initializer="ones", constraint=keras.constraints.MaxNorm(0.25))

    def call(self, rows):
        self.add_loss(keras.ops.sum(self.added**2))
        return rows


def probed_weights(learn, **keywords):
    probe = Probe()
    learn(keras.Sequential([keras.layers.Dense(2), probe]), Counter(), 0, preset=False, **keywords)
    return np.concatenate(probe.get_weights())
