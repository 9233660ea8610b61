"""One run on several ranks: mpiexec -n 2 python examples/mpi_training.py [STEPS]

It needs the mpi extra. Run it again to resume. mpi_training.slurm starts it on a cluster.
"""

import sys

from mpi4py import MPI

import baselines
from baselines import ppo2

steps = int(sys.argv[1]) if sys.argv[1:] else 100_000  # over all ranks
model = ppo2.learn(env="CartPole-v1", num_env=4, total_timesteps=steps, seed=0, log_path="runs/mpi", resume=True)
if MPI.COMM_WORLD.rank == 0:  # all ranks have the same model
    print("Mean return:", baselines.evaluate(model, episodes=5, seed=1).returns.mean())
