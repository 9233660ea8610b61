"""Small models and made-up batches. As a program, each rank takes its share of every batch."""

import functools

import keras
import numpy as np
from gymnasium import spaces

from baselines.a2c.agent import Batch
from baselines.acktr import learn
from baselines.kit import Communicator
from tests.a2c.updates import compiled
from tests.envs import Noise
from tests.support import flat_weights

SETTINGS = {"ent_coef": 0.01, "vf_coef": 0.5, "vf_fisher_coef": 0.7, "max_grad_norm": 0.5, "kfac_clip": 0.001}
IMAGE, ROWS, ACTIONS, LR = (5, 6, 2), 16, 2, 0.05


def make_model(network, shape=IMAGE, **settings):
    """The model, its optimiser, and a function of (batch, value noise, lr) that takes an update."""
    env = Noise(spaces.Box(-np.inf, np.inf, shape), spaces.Box(-1, 1, (ACTIONS,)))
    model = learn(network, env, 0, total_timesteps=0, preset=False, **SETTINGS | settings)
    kfac = model.agent.make_optimizer(starts_cold=True)
    step = compiled(functools.partial(model.agent.update, kfac), model)

    def update(*arguments):
        step(*arguments, kfac.start_update())
        kfac.finish_update()

    return model, kfac, update


def batches(count, shape=IMAGE, rows=ROWS):
    """(batch, value noise) for each update."""
    rng = np.random.default_rng(1)
    for _ in range(count):
        *columns, noise = (rng.standard_normal((rows, *tail), np.float32) for tail in (shape, (ACTIONS,), (), (), ()))
        yield Batch(*columns), noise


def dense_on(features):
    return keras.layers.Dense(4, "tanh")(keras.layers.Flatten()(features))


def padded_conv(images):
    return dense_on(keras.layers.Conv2D(3, (3, 2), 2, "same", activation="tanh")(images))


def weights_after_shared_batches():
    """For a network that compiles to a plain graph, and for one that XLA takes."""
    communicator, results = Communicator(), {}
    share = slice(communicator.rank, None, communicator.size)
    for network in (padded_conv, dense_on):
        model, _, update = make_model(network)
        for batch, noise in batches(14):
            update(Batch(*(column[share] for column in batch[:4])), noise[share], LR)
        results[network.__name__] = flat_weights(model)
    return results


if __name__ == "__main__":
    np.savez(f"rank-{Communicator().rank}", **weights_after_shared_batches())
