"""A short run on all ranks, which leaves the launcher for the package to find."""

import json
import os
from pathlib import Path

from baselines._mpi.launcher import launcher_rank, local_size, world
from tests import toy
from tests.support import flat_weights

if __name__ == "__main__":
    world()
    del os.environ["MPI_LOCALNRANKS"]  # the run asks MPI
    model = toy.learn(env="CartPole-v1", total_timesteps=256, seed=0, log_path="run")
    assert local_size() == 2
    Path(f"{launcher_rank()}.json").write_text(json.dumps(flat_weights(model).tolist()))
