"""What the tests of deepq share."""

import numpy as np

from baselines import RunOptions, deepq
from baselines.deepq import deepq as module

SMALL = {"num_hidden": 8, "hiddens": [], "dueling": False, "batch_size": 8, "learning_starts": 20, "seed": 0}


def learn(env, steps, options=None, **keywords):
    options = RunOptions(**{"log_path": "run", **(options or {})})
    return deepq.learn(env, "mlp", total_timesteps=steps, options=options, **SMALL | keywords)


def spy_on(monkeypatch, name):
    """The objects of this class that `learn` makes."""
    made, kind = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args: made.append(kind(*args)) or made[-1])
    return made


def give_q_values(model, online, target=None):
    """Make a model without streams' hidden layers or duelling answer the same in every state."""
    for network, values in ((model._online, online), (model._target, online if target is None else target)):
        head = network.action_stream.layers[-1]
        head.set_weights([np.zeros(head.kernel.shape), np.float32(values)])
    model._renew_outputs()
