"""What the tests of deepq share."""

import numpy as np

from baselines import deepq, kit
from tests.shortcuts import unoptimized_graphs

SMALL = {"num_hidden": 8, "hiddens": [], "dueling": False, "batch_size": 8, "learning_starts": 20, "seed": 0}


@unoptimized_graphs()
def learn(env, steps, options=None, **keywords):
    settings = {"log_path": "run", "preset": False} | SMALL | (options or {}) | keywords
    return deepq.learn(env, "mlp", total_timesteps=steps, **settings)


def spy_on_tracked(monkeypatch):
    """What the latest run keeps in its checkpoints, by name."""
    things, track = {}, kit.Run.track

    def spy(run, name, thing, **how):
        things[name] = thing
        return track(run, name, thing, **how)

    monkeypatch.setattr(kit.Run, "track", spy)
    return things


def give_q_values(model, online, target=None):
    """Make a model without streams' hidden layers or duelling answer the same in every state."""
    for network, values in ((model.online, online), (model.target, online if target is None else target)):
        head = network.action_value.layers[-1]
        head.set_weights([np.zeros(head.kernel.shape), np.float32(values)])
    model.policy.refresh()
