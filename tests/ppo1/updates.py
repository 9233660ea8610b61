"""A model for checking single updates. As a program, two ranks take half a batch each."""

import numpy as np
from gymnasium import spaces

from baselines import kit, ppo1
from tests.envs import Noise
from tests.support import flat_weights
from tests.trpo_mpi.updates import BOX, half_of, make_batch, randomize, whole_batch


def make_model():
    env = Noise(spaces.Box(-9, 9, (3,)), BOX)
    return randomize(ppo1.learn(env=env, total_timesteps=0, num_hidden=4, num_layers=1, entcoeff=0.01, preset=False))


def three_steps(model, batch):
    update = kit.compile_function(lambda *arguments: tuple(model.update(*arguments).values()), xla=False)
    return update(batch, whole_batch(batch), 0.02, 0.1)


if __name__ == "__main__":
    from mpi4py import MPI

    rank = MPI.COMM_WORLD.rank
    halves = make_model()
    terms = three_steps(halves, half_of(make_batch(), rank))
    np.savez(str(rank), halves=flat_weights(halves), terms=terms)
