"""Two ranks that learn with hindsight, of which the second finishes no episode."""

import numpy as np
from mpi4py import MPI

from baselines import deepq
from tests.hindsight.envs import Trail
from tests.hindsight.support import SMALL
from tests.support import flat_weights

if __name__ == "__main__":
    world = MPI.COMM_WORLD
    env = Trail(world.rank, limit=(5, 10**6)[world.rank])
    model = deepq.learn(env=env, total_timesteps=60, learning_starts=10, hiddens=[], normalize=True, **SMALL)
    assert (env.episode == 0) == (world.rank == 1) and model.agent.optimizer.steps.numpy() == 50
    np.testing.assert_equal(*world.allgather((flat_weights(model), model.get_state()["env"]["normalizer"])))
