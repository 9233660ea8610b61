"""A model for checking single updates. As a program, two ranks take half a batch each."""

import numpy as np
from gymnasium import spaces

from baselines import RunOptions, ppo1
from baselines.ppo1._model import Model
from baselines.ppo1.mlp_policy import MlpPolicy
from tests.support import flat_weights
from tests.trpo_mpi.updates import BOX, half_of, make_batch, randomize, uneven_episodes


def make_model():
    return Model(randomize(MlpPolicy("pi", spaces.Box(-9, 9, (3,)), BOX, 4, 1)), None, entcoeff=0.01)


def three_steps(model, batch):
    return model._update(batch, np.tile(np.arange(len(batch.inputs), dtype=np.int32), (3, 1)), 0.02, 0.1)


if __name__ == "__main__":
    from mpi4py import MPI

    rank = MPI.COMM_WORLD.rank
    halves = make_model()
    terms = three_steps(halves, half_of(make_batch(), rank))
    uneven = ppo1.learn(
        env=uneven_episodes(rank),
        total_timesteps=84,
        timesteps_per_actorbatch=21,
        options=RunOptions(log_path="uneven"),
    )
    mean = uneven._policy.ob_rms.mean
    np.savez(str(rank), halves=flat_weights(halves), terms=terms, uneven=flat_weights(uneven), mean=mean)
