"""One run on several ranks: mpiexec -n 2 python examples/mpi_training.py [STEPS]

It needs the mpi extra. Run it again to resume. mpi_training.slurm starts it on a cluster.
"""

import sys

from mpi4py import MPI

import baselines
from baselines import ppo2
from baselines.common.cmd_util import make_vec_env
from baselines.common.vec_env import VecNormalize
from baselines.ppo2 import defaults

steps = int(sys.argv[1]) if sys.argv[1:] else 100_000  # over all ranks
with VecNormalize(make_vec_env("CartPole-v1", None, num_env=4, seed=0)) as env:  # each rank gets other seeds
    options = baselines.RunOptions(log_path="runs/mpi", resume=True)
    model = ppo2.learn(
        network="mlp", env=env, total_timesteps=steps, seed=0, options=options, **defaults.classic_control()
    )
if MPI.COMM_WORLD.rank == 0:  # all ranks have the same model
    print("Mean return:", baselines.evaluate(model, episodes=5, seed=1).returns.mean())
